//! When a schedule is due. The time is always passed in, so that any date can be tried.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::tz::TimeZone;

use crate::automation::Missed;
use crate::time::Timestamp;

/// A time that is claimed later than this counts as missed.
const GRACE: Duration = Duration::from_secs(60);

pub struct Timetable {
    cron: Cron,
    zone: TimeZone,
}

/// What is due, and when to look again.
#[derive(Debug, PartialEq)]
pub struct Due {
    /// The first of the times that passed while nothing was up. It stands for all of them.
    pub missed: Option<Timestamp>,
    pub on_time: Vec<Timestamp>,
    pub next: Option<Timestamp>,
}

impl Timetable {
    pub fn new(cron: &str, timezone: &str) -> Result<Self, String> {
        let shown = crate::shorten(cron, 100);
        let invalid = |reason: String| {
            format!(
                "'{shown}' is not a cron expression ({reason}). Write five fields, as in '0 9 * * 1-5', or six with seconds first, or @daily."
            )
        };
        if cron.len() > 500 {
            return Err(invalid("it is too long".into()));
        }
        // `5/15` and `0/15` are common, and the original took them.
        let parser =
            CronParser::builder().seconds(Seconds::Optional).year(Year::Disallowed).sloppy_ranges(true).build();
        let cron = parser.parse(cron.trim()).map_err(|error| invalid(error.to_string()))?;
        let unknown =
            |_| format!("'{}' is not an IANA time zone, such as Europe/Paris or UTC.", crate::shorten(timezone, 100));
        Ok(Self { cron, zone: TimeZone::get(timezone.trim()).map_err(unknown)? })
    }

    /// `None` if there never is one, as for February 30.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let whole_second =
            jiff::Timestamp::from_second(time.0.div_euclid(1000)).ok()?.to_zoned_datetime(self.zone.clone());
        let next = self.cron.find_next_occurrence(&whole_second, false).ok()?;
        Some(Timestamp(next.timestamp().as_millisecond())).filter(|next| *next > time)
    }

    pub fn times_after(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(self.next_after(time), |last| self.next_after(*last))
    }

    /// For a schedule whose earliest unclaimed time is `first`, which is not after `now`.
    pub fn due(&self, first: Timestamp, now: Timestamp, policy: Missed) -> Due {
        let next = self.next_after(now);
        if first < now.minus(GRACE) {
            // With no catch-up to stand for it, a time that has only just passed still counts.
            let recent = self.times_after(now.minus(GRACE)).take_while(|time| *time <= now).last();
            return Due {
                missed: Some(first),
                on_time: Vec::from_iter(recent.filter(|_| policy == Missed::Skip)),
                next,
            };
        }
        Due {
            missed: None,
            on_time: [first].into_iter().chain(self.times_after(first).take_while(|time| *time <= now)).collect(),
            next,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Timestamp {
        serde_json::from_value(text.into()).unwrap()
    }

    #[test]
    fn times_are_right_across_weekdays_and_clock_changes() {
        let new_york = "America/New_York";
        for (cron, zone, from, expected) in [
            ("0 7 * * 1-5", "Asia/Taipei", "2026-05-09T12:00+08:00", &["2026-05-11T07:00+08:00"][..]),
            ("0 7 * * 0", "UTC", "2026-05-09T12:00Z", &["2026-05-10T07:00Z"]),
            ("0 7 * * 7", "UTC", "2026-05-09T12:00Z", &["2026-05-10T07:00Z"]),
            ("0 0 13 * 5", "UTC", "2026-05-09T12:00Z", &["2026-05-13T00:00Z", "2026-05-15T00:00Z"]),
            ("@daily", new_york, "2026-03-07T12:00Z", &["2026-03-08T05:00Z", "2026-03-09T04:00Z"]),
            ("0/20 * * * * *", "UTC", "2026-01-01T00:00:20.500Z", &["2026-01-01T00:00:40Z", "2026-01-01T00:01:00Z"]),
            ("30 1 * * *", new_york, "2026-11-01T00:00Z", &["2026-11-01T05:30Z", "2026-11-02T06:30Z"]),
            ("30 1 * * *", new_york, "2026-11-01T06:10Z", &["2026-11-02T06:30Z"]),
            ("30 2 * * *", new_york, "2026-03-08T00:00Z", &["2026-03-08T07:00Z", "2026-03-09T06:30Z"]),
        ] {
            let timetable = Timetable::new(cron, zone).unwrap();
            let times: Vec<_> = timetable.times_after(at(from)).take(expected.len()).collect();
            assert_eq!(times, expected.iter().map(|time| at(time)).collect::<Vec<_>>(), "{cron} from {from}");
        }
    }

    #[test]
    fn an_interval_keeps_firing_through_the_repeated_hour() {
        let (timetable, from) = (Timetable::new("*/15 * * * *", "America/New_York").unwrap(), at("2026-11-01T04:30Z"));
        let expected: Vec<_> = (1..=12).map(|quarter| from.plus(Duration::from_secs(quarter * 900))).collect();
        assert_eq!(timetable.times_after(from).take(12).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn missed_times_collapse_into_one_and_the_next_still_fires() {
        let due = Timetable::new("0 */3 * * *", "UTC").unwrap().due(
            at("2026-01-01T03:00Z"),
            at("2026-01-01T10:00Z"),
            Missed::CatchUp,
        );
        assert_eq!(
            due,
            Due { missed: Some(at("2026-01-01T03:00Z")), on_time: vec![], next: Some(at("2026-01-01T12:00Z")) }
        );
    }

    #[test]
    fn skipping_missed_times_keeps_the_one_that_has_just_come() {
        let due = Timetable::new("0 9 * * *", "UTC").unwrap().due(
            at("2026-01-01T09:00Z"),
            at("2026-01-02T09:00:10Z"),
            Missed::Skip,
        );
        assert_eq!((due.missed, due.on_time), (Some(at("2026-01-01T09:00Z")), vec![at("2026-01-02T09:00Z")]));
    }

    #[test]
    fn each_time_within_the_grace_is_due_once() {
        let due = Timetable::new("* * * * * *", "UTC").unwrap().due(
            at("2026-01-01T00:00:01Z"),
            at("2026-01-01T00:00:02.400Z"),
            Missed::CatchUp,
        );
        let on_time = vec![at("2026-01-01T00:00:01Z"), at("2026-01-01T00:00:02Z")];
        assert_eq!(due, Due { missed: None, on_time, next: Some(at("2026-01-01T00:00:03Z")) });
    }
}
