// How each MCP client is told about this server.
import type { Api } from "../../api/types";
import { formatJson } from "../../ui/format";

export interface Client {
  label: string;
  /** Where the text goes. */
  instruction: string;
  language: "json" | "text";
  stdio: (connection: Api["Connection"]) => string;
  http: (url: string, token: string) => string;
}

const shellWord = (word: string): string => (/^[\w/.:=@-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/** A JSON string is also a TOML string. */
const quote = JSON.stringify;

const stdioEntry = (connection: Api["Connection"]): object => ({
  command: connection.stdio_command,
  args: ["stdio"],
  env: { ARCHITECT_DATA_DIR: connection.data_dir },
});

const httpEntry = (url: string, token: string): object => ({ url, headers: { Authorization: `Bearer ${token}` } });
const mcpServers = (architect: object): string => formatJson({ mcpServers: { architect } });
const vsCodeServers = (type: string, entry: object): string =>
  formatJson({ servers: { architect: { type, ...entry } } });

export const CLIENTS = {
  "claude-code": {
    label: "Claude Code",
    instruction: "Run this in a terminal",
    language: "text",
    stdio: ({ data_dir: folder, stdio_command: command }) =>
      `claude mcp add architect --scope user --env ${shellWord(`ARCHITECT_DATA_DIR=${folder}`)} -- ${shellWord(command)} stdio`,
    http: (url, token) =>
      `claude mcp add --scope user --transport http architect ${shellWord(url)} --header ${shellWord(`Authorization: Bearer ${token}`)}`,
  },
  "claude-desktop": {
    label: "Claude Desktop",
    instruction: "Add this to claude_desktop_config.json (Settings, Developer, Edit Config)",
    language: "json",
    stdio: (connection) => mcpServers(stdioEntry(connection)),
    // Its file takes only programs, so mcp-remote is the bridge. On Windows it splits an argument at a space.
    http: (url, token) =>
      mcpServers({
        command: "npx",
        args: [
          "-y",
          "mcp-remote",
          url,
          ...(url.startsWith("http:") ? ["--allow-http"] : []),
          "--header",
          "Authorization:${AUTH_HEADER}",
        ],
        env: { AUTH_HEADER: `Bearer ${token}` },
      }),
  },
  cursor: {
    label: "Cursor",
    instruction: "Add this to ~/.cursor/mcp.json",
    language: "json",
    stdio: (connection) => mcpServers(stdioEntry(connection)),
    http: (url, token) => mcpServers(httpEntry(url, token)),
  },
  "vs-code": {
    label: "VS Code",
    instruction: "Add this to mcp.json (the command MCP: Open User Configuration)",
    language: "json",
    stdio: (connection) => vsCodeServers("stdio", stdioEntry(connection)),
    http: (url, token) => vsCodeServers("http", httpEntry(url, token)),
  },
  codex: {
    label: "Codex",
    instruction: "Add this to ~/.codex/config.toml",
    language: "text",
    stdio: ({ data_dir: folder, stdio_command: command }) =>
      `[mcp_servers.architect]\ncommand = ${quote(command)}\nargs = ["stdio"]\nenv = { ARCHITECT_DATA_DIR = ${quote(folder)} }`,
    http: (url, token) =>
      `[mcp_servers.architect]\nurl = ${quote(url)}\nhttp_headers = { Authorization = ${quote(`Bearer ${token}`)} }`,
  },
} satisfies Record<string, Client>;
