import { addBusinessDays, differenceInCalendarDays, format, parseISO } from "date-fns";
import { de } from "date-fns/locale";

export async function run({ start, days }) {
  const from = parseISO(start);
  const due = addBusinessDays(from, days);
  return {
    due: format(due, "yyyy-MM-dd"),
    german: format(due, "EEEE, d. MMMM", { locale: de }),
    calendarDays: differenceInCalendarDays(due, from),
  };
}
