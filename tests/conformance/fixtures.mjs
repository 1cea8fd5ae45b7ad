// What the conformance suite asks a server to hold, made as any agent would make it.
import { loopbackServer } from "../support/system.mjs";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const SILENCE = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQIAAAAAAA==";

const blob = (base64, type) => `new Blob([Buffer.from("${base64}", "base64")], { type: "${type}" })`;
const IMAGE = blob(PIXEL, "image/png");
const FILE = `new File(["A few words."], "words.txt", { type: "text/plain" })`;

const CONTACT = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { $anchor: "address", type: "object" } },
  properties: { address: { $ref: "#/$defs/address" }, email: { type: "string", "x-mcp-header": "Email" } },
  allOf: [{ anyOf: [{ required: ["address"] }, { required: ["email"] }] }],
  if: { required: ["email"] },
  // oxlint-disable-next-line unicorn/no-thenable -- a keyword of JSON Schema
  then: {},
  else: { required: ["address"] },
  additionalProperties: false,
};

/** Each log line is a report of progress, and a report is also the moment at which a slow call becomes a task. */
const working = (seconds) => `
  for (let tenth = 0; tenth < (${seconds}) * 10; tenth++) {
    console.log("Step " + tenth);
    await new Promise((done) => setTimeout(done, 100));
  }`;

async function addTools(app, tools) {
  for (const [name, fields] of Object.entries(tools)) await app.install({ name, force: true, ...fields });
}

/** A tool cannot reach Architect's own port, so this one has a server of the test's call `change`. */
async function triggerOf(app, change) {
  const { url, host } = await loopbackServer(app, change);
  return { code: `return (await fetch("${url}/")).status`, capabilities: [`net:${host}`] };
}

export async function addRequiredFixtures(app) {
  const save = (action, args) => app.agent.act("store", action, { description: "For the suite", ...args });
  let edits = 0;
  const editTool = () =>
    app.agent.act("tool", "update_tool", { name: "test_simple_text", description: `Edit ${++edits}` });
  const editPrompt = () => save("create_prompt", { name: "edited", template: `Edit ${++edits}` });

  await addTools(app, {
    test_simple_text: { code: `return "A few words."` },
    test_image_content: { code: `return ${IMAGE}` },
    test_audio_content: { code: `return ${blob(SILENCE, "audio/wav")}` },
    test_embedded_resource: { code: `return ${FILE}` },
    test_multiple_content_types: { code: `return { text: "Three kinds", image: ${IMAGE}, file: ${FILE} }` },
    test_error_handling: { code: `throw new Error("This tool always fails.")` },
    test_tool_with_progress: { code: working(1) },
    test_logging_tool: { code: `console.log("A line")` },
    test_trigger_tool_change: await triggerOf(app, editTool),
    test_trigger_prompt_change: await triggerOf(app, editPrompt),
  });

  await save("create_resource", { uri: "test://static-text", name: "Text", content: "A few words." });
  await save("create_resource", { uri: "test://example-resource", name: "Example", content: "A few more." });
  await save("create_resource", { uri: "test://template/{id}/data", name: "Template", content: "Item {{id}}" });
  const image = { uri: "test://static-binary", name: "Pixel", content: PIXEL, base64: true, mime_type: "image/png" };
  await save("create_resource", image);

  const required = (...names) => names.map((name) => ({ name, required: true }));
  await save("create_prompt", { name: "test_simple_prompt", template: "A few words." });
  await save("create_prompt", {
    name: "test_prompt_with_arguments",
    template: "First {{arg1}}, then {{arg2}}.",
    arguments: [{ name: "arg1", required: true, suggestions: ["test one", "test two"] }, ...required("arg2")],
  });
  await save("create_prompt", {
    name: "test_prompt_with_embedded_resource",
    template: "Sum that up.",
    arguments: required("resourceUri"),
    resources: ["{{resourceUri}}"],
  });
  await save("create_prompt", { name: "test_prompt_with_image", template: "Describe that.", resources: [image.uri] });
}

/** For a server that hands a call off after one second. Slow tools take longer than asked, to outlast that. */
export function addPendingFixtures(app) {
  return addTools(app, {
    json_schema_2020_12_tool: { code: "return params", schema: CONTACT },
    greet: { code: "return `Hello, ${params.name}!`" },
    slow_compute: { code: working("params.seconds && params.seconds + 0.5"), timeout_ms: 120_000 },
    failing_job: { code: `${working(1.5)} throw new Error("This job always fails.")` },
  });
}
