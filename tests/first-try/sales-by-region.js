import { readFile } from "node:fs/promises";
import { join } from "node:path";
import Papa from "papaparse";
import _ from "lodash";

export default async ({ dir, file }) => {
  const { data, errors } = Papa.parse(await readFile(join(dir, file), "utf8"), {
    header: true,
    dynamicTyping: true,
    skipEmptyLines: true,
  });
  if (errors.length) throw new Error(errors[0].message);
  const money = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
  return _(data)
    .groupBy("region")
    .map((rows, region) => ({ region, total: _.sumBy(rows, "amount") }))
    .orderBy("total", "desc")
    .map((r) => ({ ...r, total: money.format(r.total) }))
    .value();
};
