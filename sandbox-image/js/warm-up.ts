// Uses what most tools use, so that it is compiled before the fork. Nothing here may draw a random number.
import { answerInRehearsal } from "./channel.ts";
import { forgetLogs } from "./console.ts";
import { bufferedFetch, standardFetch } from "./fetch.ts";

/** V8 starts to learn a function's types only after several calls. Each run would otherwise teach it again. */
const ROUNDS = 20;

const ADDRESS = "https://example.test/path?query=1";
const JSON_TYPE = "application/json; charset=utf-8";

declare function callTool(name: string, params: object): Promise<unknown>;

function answered(fetching: Promise<Response>): Promise<Response> {
  const headers = Object.entries({ "content-type": JSON_TYPE, date: "today", "content-length": "2" });
  const head = { status: 200, statusText: "OK", headers, urls: [ADDRESS], stream: null };
  answerInRehearsal(head, new Uint8Array([0x7b, 0x7d]));
  return fetching;
}

export async function warmUp(): Promise<void> {
  const url = new URL(ADDRESS);
  url.searchParams.set("page", "2");
  const headers = { "content-type": JSON_TYPE };
  await new Request(url, { method: "POST", headers, body: "{}" }).bytes();
  const response = await answered(bufferedFetch(url, { headers }));
  console.log(response.ok, response.body, await response.text());
  for (let round = 0; round < ROUNDS; round++) {
    void (await answered(bufferedFetch(ADDRESS))).body;
    await (await answered(standardFetch(ADDRESS, { headers }))).json();
    const calling = callTool("other", { round });
    answerInRehearsal({ round });
    await calling;
  }
  clearTimeout(setTimeout(() => {}, 1));
  forgetLogs();
}
