import type { UseQueryResult } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { useParams } from "wouter";
import { useRead } from "../api/queries";
import type { Api } from "../api/types";
import { Json, Listing } from "../code/Listing";
import { RemoveDialog } from "../ui/actions";
import { Badge } from "../ui/Badge";
import { Empty, Facts } from "../ui/Card";
import { OffsetPager, PAGE_SIZE, useOffset } from "../ui/filters";
import { NameLink, ToolLinks } from "../ui/links";
import { Loaded, Page } from "../ui/Page";
import { Tabs } from "../ui/Tabs";
import { Excerpt, Mono, Prose, Text } from "../ui/Text";
import { TimeAgo, TimeUntil } from "../ui/Time";

/** No event says that a memory has changed or expired. */
const POLL_MS = 15_000;

const TABS = [
  { label: "Memory", Content: Memory },
  { tab: "resources", label: "Resources", Content: Resources },
  { tab: "prompts", label: "Prompts", Content: Prompts },
  { tab: "personas", label: "Personas", Content: Personas },
  { tab: "aliases", label: "Aliases", Content: Aliases },
];

export function Saved(): ReactNode {
  const params = useParams<{ tab?: string }>();
  const current = TABS.find(({ tab }) => tab === params.tab) ?? TABS[0]!;
  return (
    <Page title="Saved" summary="What agents keep by name, beside their tools.">
      <Tabs label="Kinds" base="/saved" tabs={TABS} current={current} />
      <current.Content />
    </Page>
  );
}

interface Entry {
  id: string;
  name: string;
  beside?: ReactNode;
  excerpt: string | null | undefined;
  /** Shown, and fetched, only once the entry is opened. */
  details: ReactNode;
  remove: ReactNode;
}

interface EntriesProps<Data> {
  query: UseQueryResult<Data>;
  entriesOf: (data: Data) => Entry[];
  empty: ReactNode;
}

function Entries<Data>({ query, entriesOf, empty }: EntriesProps<Data>): ReactNode {
  const offset = useOffset();
  return (
    <Loaded query={query}>
      {(data) => {
        const entries = entriesOf(data);
        return (
          <>
            <div className="card">
              {entries.length === 0 ? (
                empty
              ) : (
                <ul className="items">
                  {entries.slice(offset, offset + PAGE_SIZE).map((entry) => (
                    <Row key={entry.id} {...entry} />
                  ))}
                </ul>
              )}
            </div>
            <OffsetPager hasMore={offset + PAGE_SIZE < entries.length} />
          </>
        );
      }}
    </Loaded>
  );
}

function Row({ name, beside, excerpt, details, remove }: Entry): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <li className="saved">
      <details className="disclosure" onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          <Text>{name}</Text> {beside}
          <Excerpt>{excerpt}</Excerpt>
        </summary>
        {isOpen && <div className="stack">{details}</div>}
      </details>
      {remove}
    </li>
  );
}

function Memory(): ReactNode {
  const list = useRead("list_memory", {}, { refetchInterval: POLL_MS });
  return (
    <Entries
      query={list}
      empty={<Empty title="Nothing is remembered yet">Agents keep notes here between conversations.</Empty>}
      entriesOf={({ entries }) =>
        entries.map((memory) => {
          const { namespace, key } = memory;
          return {
            id: JSON.stringify([namespace, key]),
            name: key,
            beside: (
              <small>
                in <Text>{namespace}</Text>
              </small>
            ),
            excerpt: memory.value,
            details: <WholeMemory memory={memory} />,
            remove: (
              <RemoveDialog
                action="delete_memory"
                args={{ namespace, key }}
                what={`${key} in ${namespace}`}
                consequence="No agent can recall it again."
                onRemoved={list.refetch}
              />
            ),
          };
        })
      }
    />
  );
}

function WholeMemory({
  memory: { namespace, key, updated_at: updated, expires_at: expires },
}: {
  memory: Api["Memory"];
}): ReactNode {
  const whole = useRead("get_memory", { namespace, key }, { refetchInterval: POLL_MS });
  return (
    <>
      <Loaded query={whole}>{(value) => <Prose>{value}</Prose>}</Loaded>
      <Facts facts={{ Changed: <TimeAgo at={updated} />, Expires: expires && <TimeUntil at={expires} /> }} />
    </>
  );
}

function Resources(): ReactNode {
  return (
    <Entries
      query={useRead("list_resources", {})}
      empty={<Empty title="No resources yet">Documents that agents save are also served to MCP clients.</Empty>}
      entriesOf={({ resources }) =>
        resources.map(({ uri, name, description }) => ({
          id: uri,
          name,
          beside: (
            <small>
              <Text>{uri}</Text>
            </small>
          ),
          excerpt: description,
          details: <WholeResource uri={uri} />,
          remove: (
            <RemoveDialog
              action="delete_resource"
              args={{ uri }}
              what={uri}
              consequence="Clients can no longer read it."
            />
          ),
        }))
      }
    />
  );
}

function WholeResource({ uri }: { uri: string }): ReactNode {
  return (
    <Loaded query={useRead("get_resource", { uri })}>
      {({ content, mime_type: type }) => (
        <Facts facts={{ Type: <Mono>{type}</Mono>, Content: <Prose>{content}</Prose> }} />
      )}
    </Loaded>
  );
}

function Prompts(): ReactNode {
  return (
    <Entries
      query={useRead("list_prompts", {})}
      empty={<Empty title="No prompts yet">Templates that agents save are also served to MCP clients.</Empty>}
      entriesOf={({ prompts }) =>
        prompts.map(({ name, description, template, arguments: given }) => ({
          id: name,
          name,
          excerpt: description,
          details: (
            <Facts
              facts={{
                Template: <Listing code={template} language="text" />,
                Arguments:
                  given.length > 0 &&
                  given.map((argument, index) => (
                    <p key={index}>
                      <Mono>{argument.name}</Mono> {argument.required && <Badge>Required</Badge>}{" "}
                      <Text>{argument.description}</Text>
                    </p>
                  )),
              }}
            />
          ),
          remove: (
            <RemoveDialog
              action="delete_prompt"
              args={{ name }}
              what={name}
              consequence="Clients can no longer use it."
            />
          ),
        }))
      }
    />
  );
}

function Personas(): ReactNode {
  return (
    <Entries
      query={useRead("list_personas", {})}
      empty={<Empty title="No personas yet">A persona narrows a token or a client to a set of tools.</Empty>}
      entriesOf={({ personas }) =>
        personas.map(({ name, description, tools, system_prompt: prompt, bound }) => ({
          id: name,
          name,
          beside: bound && <Badge tone="info">Only a person can change it</Badge>,
          excerpt: description,
          details: (
            <Facts facts={{ Tools: <ToolLinks names={tools} />, "System prompt": prompt && <Prose>{prompt}</Prose> }} />
          ),
          remove: (
            <RemoveDialog
              action="delete_persona"
              args={{ name }}
              what={name}
              consequence="Tokens and clients that are tied to it are left with no tools."
            />
          ),
        }))
      }
    />
  );
}

function Aliases(): ReactNode {
  return (
    <Entries
      query={useRead("list_aliases", {})}
      empty={<Empty title="No aliases yet">An alias is a tool with some of its params filled in.</Empty>}
      entriesOf={({ aliases }) =>
        aliases.map(({ alias, description, target_tool: tool, preset_params: params }) => ({
          id: alias,
          name: alias,
          beside: (
            <small>
              for <Text>{tool}</Text>
            </small>
          ),
          excerpt: description,
          details: <Facts facts={{ Tool: <NameLink name={tool} />, "Preset params": <Json value={params} /> }} />,
          remove: (
            <RemoveDialog action="delete_alias" args={{ alias }} what={alias} consequence="The tool itself stays." />
          ),
        }))
      }
    />
  );
}
