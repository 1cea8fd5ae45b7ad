// A small MCP server on the official SDK. Run as a program, it serves on standard input and output.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const text = (value) => ({ content: [{ type: "text", text: value }] });

/** `credential` is what the client logged in with. */
function libraryServer(credential) {
  const server = new McpServer({ name: "library", version: "1.0.0" });
  const add = { description: "Adds", inputSchema: { a: z.number(), b: z.number() }, outputSchema: { sum: z.number() } };
  server.registerTool("add", add, ({ a, b }) => ({ ...text(`It is ${a + b}.`), structuredContent: { sum: a + b } }));
  server.registerTool("say", { inputSchema: { words: z.string() } }, ({ words }) => text(words));
  server.registerTool("cover", {}, () => ({ content: [{ type: "image", mimeType: "image/png", data: "AAEC" }] }));
  server.registerTool("lose", {}, () => ({ ...text("The book is lost."), isError: true }));
  server.registerTool("whoami", {}, () => text(`Signed in with ${credential}`));
  server.registerTool("stall", {}, () => new Promise(() => {}));
  return server;
}

/** An `answer` for `loopbackServer` that wants `token` as a bearer token, and keeps no sessions. */
export function libraryOverHttp(token) {
  return async (request, response) => {
    if (request.headers.authorization !== `Bearer ${token}`) return void response.writeHead(401).end();
    if (request.method !== "POST") return void response.writeHead(405).end();
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await libraryServer(token).connect(transport);
    await transport.handleRequest(request, response, JSON.parse(request.body));
  };
}

export const LIBRARY_PROGRAM = import.meta.filename;

if (process.argv[1] === LIBRARY_PROGRAM) {
  const server = libraryServer(process.env.LIBRARY_TOKEN);
  server.registerTool("process", {}, () => text(JSON.stringify({ pid: process.pid, names: Object.keys(process.env) })));
  server.registerTool("crash", {}, () => process.exit(1));
  await server.connect(new StdioServerTransport());
}
