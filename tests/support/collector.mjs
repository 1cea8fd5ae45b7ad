// An OpenTelemetry collector that keeps the spans it is sent over OTLP/HTTP, as JSON or as protobuf.
import { loopbackServer } from "./system.mjs";

/** The length-delimited fields of a protobuf message that have this number. */
function fieldsOf(bytes, number) {
  const found = [];
  let at = 0;
  const varint = () => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      value += (bytes[at] & 127) * scale;
      if (!(bytes[at++] & 128)) return value;
    }
  };
  while (at < bytes.length) {
    const tag = varint();
    const wireType = tag & 7;
    if (wireType === 0) varint();
    const length = wireType === 2 ? varint() : { 0: 0, 1: 8, 5: 4 }[wireType];
    if (wireType === 2 && tag >> 3 === number) found.push(bytes.subarray(at, at + length));
    at += length;
  }
  return found;
}

/** As much of an ExportTraceServiceRequest as the tests read, in the shape of its JSON form. */
function decode(request) {
  const text = (message, number, encoding) => fieldsOf(message, number)[0]?.toString(encoding) ?? "";
  const attribute = (pair) => ({ key: text(pair, 1), value: { stringValue: text(fieldsOf(pair, 2)[0], 1) } });
  const span = (message) => ({
    traceId: text(message, 1, "hex"),
    spanId: text(message, 2, "hex"),
    parentSpanId: text(message, 4, "hex"),
    name: text(message, 5),
    attributes: fieldsOf(message, 9).map(attribute),
  });
  const resourceSpans = fieldsOf(request, 1).map((message) => ({
    resource: { attributes: fieldsOf(fieldsOf(message, 1)[0], 1).map(attribute) },
    scopeSpans: fieldsOf(message, 2).map((scope) => ({ spans: fieldsOf(scope, 2).map(span) })),
  }));
  return { resourceSpans };
}

const asObject = (attributes = []) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

/** Each of `spans` has its `service`, and its `attributes` as an object. */
export async function startCollector(owner) {
  const spans = [];
  const server = await loopbackServer(owner, ({ url, headers, body }, response) => {
    if (url !== "/v1/traces") return void response.writeHead(404).end();
    const isJson = headers["content-type"] === "application/json";
    for (const { resource, scopeSpans } of (isJson ? JSON.parse(body) : decode(body)).resourceSpans) {
      const service = asObject(resource.attributes)["service.name"];
      for (const span of scopeSpans.flatMap((scope) => scope.spans)) {
        spans.push({ ...span, service, attributes: asObject(span.attributes) });
      }
    }
    response.setHeader("content-type", headers["content-type"]).end(isJson ? "{}" : "");
  });
  return { ...server, spans };
}
