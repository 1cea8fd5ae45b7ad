import { keepPreviousData } from "@tanstack/react-query";
import { Pause, Pencil, Play, Zap } from "lucide-react";
import type { ReactNode } from "react";
import { useLocation, useParams } from "wouter";
import { hasCode } from "../../api/client";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { Json } from "../../code/Listing";
import { ActionButton, ActionDialog, RemoveDialog } from "../../ui/actions";
import { Card, Empty, Facts } from "../../ui/Card";
import { Input, Select, TextArea } from "../../ui/Field";
import { OffsetPager, PAGE_SIZE, useOffset } from "../../ui/filters";
import { formatJson, parseJson, plural } from "../../ui/format";
import { NameLink, schedulePath } from "../../ui/links";
import { Loaded, Page } from "../../ui/Page";
import { type Column, Table } from "../../ui/Table";
import { Mono, Text } from "../../ui/Text";
import { ExactTime, TimeUntil, ZonedTime } from "../../ui/Time";
import { toast } from "../../ui/Toast";
import { Gone, History, LastRun, Standing, Target, targetName, Warning } from "./parts";

type Schedule = Api["ScheduleInfo"];

const MISSED: Record<Api["Missed"], string> = { catch_up: "Run once to catch up", skip: "Skip the missed times" };
const OVERLAP: Record<Api["Overlap"], string> = { skip: "Skip this time", allow: "Run anyway" };

const COLUMNS: Column<Schedule>[] = [
  { header: "Status", cell: (schedule) => <Standing of={schedule} off="Paused" /> },
  {
    header: "Schedule of",
    cell: (schedule) => <NameLink name={targetName(schedule)} href={schedulePath(schedule.id)} />,
  },
  {
    header: "When",
    kind: "wide",
    cell: ({ cron, timezone }) => (
      <>
        <Mono>{cron}</Mono>{" "}
        <small>
          <Text>{timezone}</Text>
        </small>
      </>
    ),
  },
  { header: "Next run", cell: ({ next_run: at }) => at && <TimeUntil at={at} /> },
  { header: "Last run", cell: ({ last_run: run }) => <LastRun run={run} /> },
  { header: "Actions", kind: "actions", cell: (schedule) => <Controls schedule={schedule} /> },
];

export function Schedules(): ReactNode {
  const offset = useOffset();
  const list = useRead("list_schedules", { offset, limit: PAGE_SIZE }, { placeholderData: keepPreviousData });
  const empty = <Empty title="No schedules yet">Ask an agent to run a tool or a pipeline at set times.</Empty>;
  return (
    <Page title="Schedules" summary="Tools and pipelines that run at set times, with no agent there.">
      <Loaded query={list}>
        {({ schedules, total }) => (
          <>
            <div className="card">
              <Table rows={schedules} columns={COLUMNS} rowKey={({ id }) => id} empty={empty} />
            </div>
            <OffsetPager hasMore={offset + PAGE_SIZE < total}>{plural(total, "schedule")}</OffsetPager>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Controls({ schedule }: { schedule: Schedule }): ReactNode {
  const [args, name] = [{ id: schedule.id }, targetName(schedule)];
  const toggle = schedule.enabled
    ? ({ action: "pause_schedule", Icon: Pause, verb: "Pause", done: "is paused" } as const)
    : ({ action: "resume_schedule", Icon: Play, verb: "Resume", done: "is active again, and runs as you" } as const);
  return (
    <>
      <ActionButton
        action="run_schedule"
        args={args}
        Icon={Zap}
        aria-label={`Run now: ${name}`}
        onDone={() => toast(`A run of ${name} is queued.`)}
      >
        Run now
      </ActionButton>
      <ActionButton
        action={toggle.action}
        args={args}
        Icon={toggle.Icon}
        aria-label={`${toggle.verb} ${name}`}
        onDone={() => toast(`The schedule of ${name} ${toggle.done}.`)}
      >
        {toggle.verb}
      </ActionButton>
    </>
  );
}

export function SchedulePage(): ReactNode {
  const { id } = useParams<{ id: string }>();
  const [, navigate] = useLocation();
  const query = useRead("get_schedule", { id });
  const isGone = hasCode(query.error, "not_found");
  const schedule = isGone ? undefined : query.data;
  const actions = schedule && (
    <>
      <Controls schedule={schedule} />
      <Edit schedule={schedule} />
      <RemoveDialog
        action="delete_schedule"
        args={{ id }}
        what="this schedule"
        consequence="It fires no more. Its runs stay on record."
        onRemoved={() => navigate("/schedules")}
      />
    </>
  );
  return (
    <Page
      title={schedule ? `Schedule of ${targetName(schedule)}` : "Schedule"}
      parent={{ label: "Schedules", href: "/schedules" }}
      badges={schedule && <Standing of={schedule} off="Paused" />}
      summary={<Mono>{id}</Mono>}
      actions={actions}
    >
      {isGone ? <Gone noun="schedule" /> : <Loaded query={query}>{(loaded) => <Details schedule={loaded} />}</Loaded>}
      <History filter={{ source: id }} />
    </Page>
  );
}

function Details({ schedule }: { schedule: Schedule }): ReactNode {
  return (
    <>
      <Warning of={schedule} />
      <div className="card">
        <Facts
          look="strip"
          facts={{
            Runs: <Target of={schedule} />,
            Cron: <Mono>{schedule.cron}</Mono>,
            "Time zone": <Text>{schedule.timezone}</Text>,
            "After downtime": MISSED[schedule.missed],
            "If still running": OVERLAP[schedule.overlap],
            "Runs as": <Text>{schedule.owner.name}</Text>,
            Made: <ExactTime at={schedule.created_at} />,
          }}
        />
      </div>
      <div className="halves">
        <Card title="Next times" isFlush>
          {schedule.next_run ? (
            <NextTimes schedule={schedule} next={schedule.next_run} />
          ) : (
            <Empty title="None">It does not fire while it is paused.</Empty>
          )}
        </Card>
        <Card title="Params" isFlush>
          <Json value={schedule.params} />
        </Card>
      </div>
    </>
  );
}

function NextTimes({ schedule: { cron, timezone }, next }: { schedule: Schedule; next: string }): ReactNode {
  const preview = useRead(
    "preview_schedule",
    { cron, timezone, from: next, count: 4 },
    { placeholderData: keepPreviousData },
  );
  return (
    <Loaded query={preview}>
      {({ times }) => (
        <ol className="items">
          {[next, ...times.filter((at) => Date.parse(at) > Date.parse(next))].map((at) => (
            <li key={at} className="row spread">
              <ZonedTime at={at} timeZone={timezone} />
              <span className="muted">
                <TimeUntil at={at} />
              </span>
            </li>
          ))}
        </ol>
      )}
    </Loaded>
  );
}

function Edit({ schedule }: { schedule: Schedule }): ReactNode {
  const params = formatJson(schedule.params);
  return (
    <ActionDialog
      action="update_schedule"
      args={(field) => ({
        id: schedule.id,
        cron: field("cron").trim(),
        timezone: field("timezone").trim(),
        missed: field("missed") as Api["Missed"],
        overlap: field("overlap") as Api["Overlap"],
        // What is shown may have secrets redacted, so it is sent back only if it was changed.
        params: field("params") === params ? undefined : parseJson<Record<string, unknown>>("Params", field("params")),
      })}
      trigger={{ Icon: Pencil, children: "Edit" }}
      title="Edit the schedule"
      description="From then on it runs as you, with at most an agent's rights."
      submit={{ children: "Save" }}
      onDone={() => toast("The schedule is saved.")}
    >
      <Input
        label="Cron"
        name="cron"
        className="mono"
        defaultValue={schedule.cron}
        hint="Five fields, six with seconds first, or @daily and the like."
        required
      />
      <Input label="Time zone" name="timezone" defaultValue={schedule.timezone} required />
      <Select label="After downtime" name="missed" options={Object.entries(MISSED)} defaultValue={schedule.missed} />
      <Select
        label="If still running"
        name="overlap"
        options={Object.entries(OVERLAP)}
        defaultValue={schedule.overlap}
      />
      <TextArea label="Params" name="params" className="mono" defaultValue={params} />
    </ActionDialog>
  );
}
