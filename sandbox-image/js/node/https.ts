import http = require("./http.ts");
import type { ClientRequest } from "./internal/http-request.ts";

export = {
  ...http,
  request: (...args: unknown[]): ClientRequest => new http.ClientRequest("https:", args),
  get: (...args: unknown[]): ClientRequest => new http.ClientRequest("https:", args).end(),
};
