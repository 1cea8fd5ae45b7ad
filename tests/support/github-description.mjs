// GitHub's own OpenAPI description, which holds the stand-in and its callers to the real API.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import Ajv from "ajv";
import addFormats from "ajv-formats";

// The package's entry point would load all of its 400 MB.
const FILE = new URL("../node_modules/@octokit/openapi/generated/api.github.com.json", import.meta.url);
const description = JSON.parse(readFileSync(FILE, "utf8"));
const ajv = addFormats(new Ajv({ strict: false, logger: false, validateSchema: false, code: { optimize: false } }));

/** Any operation can give these, though few list them. */
const GENERAL_FAILURES = [401, 403, 429, 500, 502, 503, 504];

function resolved(node) {
  if (!node?.$ref) return node;
  return resolved(node.$ref.split("/").reduce((parent, key) => (key === "#" ? description : parent[key]), null));
}

/** An OpenAPI 3.0 schema as JSON Schema. */
function plain(node) {
  const { nullable, properties, items, ...schema } = resolved(node);
  if (items) schema.items = plain(items);
  if (properties) schema.properties = Object.fromEntries(Object.entries(properties).map(([k, v]) => [k, plain(v)]));
  if (schema.additionalProperties?.$ref) schema.additionalProperties = plain(schema.additionalProperties);
  for (const key of ["oneOf", "anyOf", "allOf"]) if (schema[key]) schema[key] = schema[key].map(plain);
  // GitHub's alternatives overlap.
  if (schema.oneOf) [schema.anyOf, schema.oneOf] = [schema.oneOf, undefined];
  return nullable ? { anyOf: [{ type: "null" }, schema] } : schema;
}

const validators = new Map();

function check(schema, value, what) {
  const key = resolved(schema);
  if (!validators.has(key)) validators.set(key, ajv.compile(plain(key)));
  const validate = validators.get(key);
  assert.ok(validate(value), `${what}: ${ajv.errorsText(validate.errors)}`);
}

const PLACEHOLDERS = {
  uri: "https://github.invalid/",
  email: "user@example.com",
  "date-time": "2024-01-01T00:00:00Z",
  string: "",
  integer: 0,
  number: 0,
  boolean: false,
  array: [],
};

function completed(node, given) {
  const schema = resolved(node);
  if (given === null || (given === undefined && schema.nullable)) return null;
  if (!schema.properties) return given ?? schema.enum?.[0] ?? PLACEHOLDERS[schema.format] ?? PLACEHOLDERS[schema.type];
  const keys = new Set([...(schema.required ?? []), ...Object.keys(given ?? {})]);
  const fields = [...keys].map((key) => {
    assert.ok(schema.properties[key], `GitHub's ${schema.title} has no field ${key}`);
    return [key, completed(schema.properties[key], given?.[key])];
  });
  return Object.fromEntries(fields);
}

/** `fields`, with a placeholder for whatever else GitHub's schema `name` requires. */
export const shaped = (name, fields) => completed(description.components.schemas[name], fields);

/** The operation at `route`, such as "GET /user". */
export function operationAt(route) {
  const [method, template] = route.split(" ");
  const operation = description.paths[template][method.toLowerCase()];
  const parameters = (operation.parameters ?? []).map(resolved);
  const spansSegments = (name) => parameters.find((each) => each.name === name)["x-multi-segment"];
  const source = template.replaceAll(/\{(\w+)\}/g, (_, name) => `(?<${name}>${spansSegments(name) ? ".+" : "[^/]+"})`);

  return {
    /** The parameters in `path`, if the request is for this operation. */
    match(requestMethod, path) {
      const found = requestMethod === method && path.match(`^${source}$`);
      return found ? { ...found.groups } : undefined;
    },

    checkRequest(query, body) {
      const queryNames = parameters.filter((each) => each.in === "query").map((each) => each.name);
      for (const name of query.keys()) assert.ok(queryNames.includes(name), `${route} has no parameter ${name}`);
      if (body === undefined) return assert.ok(!operation.requestBody?.required, `${route} needs a body`);
      assert.ok(operation.requestBody, `${route} takes no body`);
      const schema = resolved(operation.requestBody.content["application/json"].schema);
      check(schema, body, `The body of ${route}`);
      for (const name of Object.keys(body ?? {})) assert.ok(schema.properties[name], `${route} has no field ${name}`);
    },

    checkReply(status, json) {
      const listed = resolved(operation.responses[status]);
      // Conditional requests, and a 404 for what the caller may not see, are documented for the API as a whole.
      assert.ok(listed || [304, 404, ...GENERAL_FAILURES].includes(status), `${route} never gives ${status}`);
      if (json === undefined) return;
      const schema = listed?.content?.["application/json"].schema ?? description.components.schemas["basic-error"];
      check(schema, json, `The ${status} of ${route}`);
    },
  };
}
