import { KeyRound } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/queries";
import { useCan } from "../../api/roles";
import type { Api } from "../../api/types";
import { Listing } from "../../code/Listing";
import { ActionButton } from "../../ui/actions";
import { Card } from "../../ui/Card";
import { CopyButton } from "../../ui/CopyButton";
import { Choice } from "../../ui/Field";
import { useFilter } from "../../ui/filters";
import { Notice } from "../../ui/Notice";
import { Loaded, Page } from "../../ui/Page";
import { type Client, CLIENTS } from "./clients";

const TOKEN_PLACEHOLDER = "YOUR_AGENT_TOKEN";
const clients = new Map<string, Client>(Object.entries(CLIENTS));

export function Connect(): ReactNode {
  const connection = useRead("get_connection", {});
  const [clientName = "claude-code", setClient] = useFilter("client");
  const [transport = "stdio", setTransport] = useFilter("transport");
  const [made, setMade] = useState<Api["NewToken"]>();
  const client = clients.get(clientName) ?? CLIENTS["claude-code"];
  const isHttp = transport === "http";
  return (
    <Page title="Connect" summary="Give an agent the means to build the tools it lacks.">
      <Card title="1. Choose your client">
        <div className="row">
          <Choice
            label="Client"
            value={clientName}
            onChange={setClient}
            options={[...clients].map(([name, { label }]) => [name, label])}
          />
          <Choice
            label="Transport"
            value={transport}
            onChange={setTransport}
            options={[
              ["stdio", "Same machine (stdio)"],
              ["http", "HTTP"],
            ]}
          />
        </div>
        {isHttp ? (
          <TokenOffer made={made} onMade={setMade} />
        ) : (
          <p className="muted">
            The client starts Architect itself, on the same data as this dashboard. It needs no token.
          </p>
        )}
      </Card>
      <Loaded query={connection}>
        {(server) => {
          const text = isHttp ? client.http(server.mcp_url, made?.token ?? TOKEN_PLACEHOLDER) : client.stdio(server);
          return (
            <Card title={`2. ${client.instruction}`} aside={<CopyButton text={text} what="configuration" />} isFlush>
              <Listing code={text} language={client.language} />
            </Card>
          );
        }}
      </Loaded>
      <Card title="3. Ask for a tool">
        <p>Restart the client, and try:</p>
        <blockquote>Use Architect to build a tool that gets the latest release of a GitHub repository.</blockquote>
        <p>
          That tool needs the network, so it will wait for you under <Link href="/approvals">Approvals</Link>.
        </p>
      </Card>
    </Page>
  );
}

function TokenOffer({
  made,
  onMade,
}: {
  made: Api["NewToken"] | undefined;
  onMade: (token: Api["NewToken"]) => void;
}): ReactNode {
  const canMake = useCan()("create_token");
  if (made)
    return <Notice tone="good">The token {made.name} is filled in below. Copy it now: it is not shown again.</Notice>;
  const button = (
    <ActionButton action="create_token" args={{ role: "agent" }} look="primary" Icon={KeyRound} onDone={onMade}>
      Make an agent token
    </ActionButton>
  );
  return (
    <Notice tone="info" action={button}>
      HTTP needs an agent token, which can build and run tools but never approve them.
      {!canMake && ` Ask an admin for one, and put it in place of ${TOKEN_PLACEHOLDER}.`}
    </Notice>
  );
}
