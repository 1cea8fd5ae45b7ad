//! Making and changing schedules. The scheduler service claims their times.

use architect_api::actions::Done;
use architect_api::actions::automation::*;
use architect_api::actions::runs::RunOutcome;
use architect_api::{Error, Result};
use architect_model::automation::{Job, Missed, Overlap, Runnable, Schedule, new_id};
use architect_model::cron::Timetable;
use architect_model::run::Trigger;
use architect_model::schema::Unstring;
use architect_model::time::{Timestamp, zone_named_by};
use architect_store::entries::Key;
use serde_json::json;

use super::automation::{Standings, runnable};
use crate::dispatch::Context;

pub fn zone_or_ours(timezone: Option<String>) -> String {
    timezone
        .or_else(|| zone_named_by(&std::env::var("TZ").ok()?))
        .or_else(|| iana_time_zone::get_timezone().ok())
        .unwrap_or_else(|| "UTC".into())
}

async fn find(context: &Context, id: &str) -> Result<Schedule> {
    context.store.read().find_entry(Key::named(id)).await?.ok_or_else(not_found)
}

fn not_found() -> Error {
    Error::not_found("There is no schedule with that id. See list_schedules.")
}

fn describe(standings: &Standings, schedule: Schedule, next_run: Option<Timestamp>) -> ScheduleInfo {
    ScheduleInfo {
        last_run: standings.last_run(&schedule.id),
        warning: standings.warning(&schedule.target),
        schedule,
        next_run,
    }
}

/// Refuses now what would otherwise fail at three in the morning.
async fn check_params(context: &Context, schedule: &Schedule) -> Result<()> {
    let Runnable::Tool(name) = &schedule.target else { return Ok(()) };
    context.check_persona(name).await?;
    let entry = context.library.get(name).await?;
    let prepared = entry.live_or_latest()?.prepared().await.map_err(Error::invalid)?;
    let checked = prepared.params.prepare_params(&mut schedule.params.clone().into(), Unstring::ObjectsAndArrays);
    checked.map_err(|problems| Error::invalid(format!("Invalid params for '{name}': {problems}")))
}

/// `before` is the schedule as it was read, unless it is new.
pub async fn save(
    context: &Context,
    mut schedule: Schedule,
    before: Option<&Schedule>,
    action: &str,
) -> Result<ScheduleInfo> {
    check_params(context, &schedule).await?;
    schedule.owner = context.actor.clone().at_most_agent();
    let next = Timetable::new(&schedule.cron, &schedule.timezone).map_err(Error::invalid)?.next_after(Timestamp::now());
    let next = next.ok_or_else(|| Error::invalid("That cron expression names a date that never comes."))?;
    let next = schedule.enabled.then_some(next);

    let (mut change, key) = (context.begin().await?, Key::named(&schedule.id));
    if json!(change.lock_entry::<Schedule>(key).await?) != json!(before) {
        return Err(Error::conflict("Someone else has just changed that schedule. Try again."));
    }
    change.put(key, &schedule).await?;
    // A time that is due but not yet claimed must survive an edit that leaves the times alone.
    if before.is_none_or(|before| {
        (&before.cron, &before.timezone, before.enabled) != (&schedule.cron, &schedule.timezone, schedule.enabled)
    }) {
        change.set_due::<Schedule>(&schedule.id, next).await?;
    }
    change
        .commit_as(action, Some(&schedule.target.run_name()), json!({ "id": schedule.id, "cron": schedule.cron }))
        .await?;
    Ok(describe(&Standings::of(context, &[&schedule.id]).await?, schedule, next))
}

pub async fn create_schedule(context: Context, args: CreateSchedule) -> Result<ScheduleInfo> {
    let schedule = Schedule {
        id: new_id("schedule"),
        target: runnable(&context, args.tool_name, args.pipeline).await?,
        cron: args.cron.trim().into(),
        timezone: zone_or_ours(args.timezone),
        params: args.params,
        missed: args.missed.unwrap_or(Missed::CatchUp),
        overlap: args.overlap.unwrap_or(Overlap::Skip),
        enabled: true,
        owner: context.actor.clone(),
        created_at: Timestamp::now(),
    };
    save(&context, schedule, None, "schedule_created").await
}

pub async fn update_schedule(context: Context, args: UpdateSchedule) -> Result<ScheduleInfo> {
    let before = find(&context, &args.id).await?;
    let old = before.clone();
    let schedule = Schedule {
        cron: args.cron.unwrap_or(old.cron),
        timezone: args.timezone.unwrap_or(old.timezone),
        params: args.params.unwrap_or(old.params),
        missed: args.missed.unwrap_or(old.missed),
        overlap: args.overlap.unwrap_or(old.overlap),
        ..old
    };
    save(&context, schedule, Some(&before), "schedule_updated").await
}

pub async fn pause_schedule(context: Context, PauseSchedule { id }: PauseSchedule) -> Result<ScheduleInfo> {
    let (mut change, key) = (context.begin().await?, Key::named(&id));
    let schedule = Schedule { enabled: false, ..change.lock_entry(key).await?.ok_or_else(not_found)? };
    change.put_entry(key, &schedule, None).await?;
    change.set_due::<Schedule>(&id, None).await?;
    change
        .commit_as("schedule_paused", Some(&schedule.target.run_name()), json!({ "id": id, "cron": schedule.cron }))
        .await?;
    Ok(describe(&Standings::of(&context, &[&id]).await?, schedule, None))
}

pub async fn get_schedule(context: Context, GetSchedule { id }: GetSchedule) -> Result<ScheduleInfo> {
    let found = context.store.read().find_timed::<Schedule>(&id).await?.ok_or_else(not_found)?;
    Ok(describe(&Standings::of(&context, &[&id]).await?, found.value, found.due_at))
}

pub async fn resume_schedule(context: Context, ResumeSchedule { id }: ResumeSchedule) -> Result<ScheduleInfo> {
    let before = find(&context, &id).await?;
    save(&context, Schedule { enabled: true, ..before.clone() }, Some(&before), "schedule_resumed").await
}

pub async fn run_schedule(context: Context, RunSchedule { id }: RunSchedule) -> Result<RunOutcome> {
    let schedule = find(&context, &id).await?;
    context
        .enqueue(Job::new(schedule.target, schedule.params, context.actor.clone(), Trigger::Schedule, Some(id)))
        .await
}

pub async fn preview_schedule(
    _: Context,
    PreviewSchedule { cron, timezone, from, count }: PreviewSchedule,
) -> Result<SchedulePreview> {
    let timezone = zone_or_ours(timezone);
    let timetable = Timetable::new(&cron, &timezone).map_err(Error::invalid)?;
    Ok(SchedulePreview {
        times: timetable.times_after(from.unwrap_or_else(Timestamp::now)).take(count.unwrap_or(5).min(100)).collect(),
        timezone,
    })
}

pub async fn delete_schedule(context: Context, DeleteSchedule { id }: DeleteSchedule) -> Result<Done> {
    context.remove_entry::<Schedule>(&id).await
}

pub async fn list_schedules(context: Context, ListSchedules { limit, offset }: ListSchedules) -> Result<ScheduleList> {
    let all = context.store.read().list_timed::<Schedule>(None).await?;
    let total = all.len();
    let page: Vec<_> = all.into_iter().skip(offset.unwrap_or(0)).take(limit.unwrap_or(100)).collect();
    let ids: Vec<_> = page.iter().map(|entry| entry.value.id.as_str()).collect();
    let standings = Standings::of(&context, &ids).await?;
    Ok(ScheduleList {
        schedules: page.into_iter().map(|entry| describe(&standings, entry.value, entry.due_at)).collect(),
        total,
    })
}
