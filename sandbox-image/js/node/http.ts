import { message as STATUS_CODES } from "statuses";
import EventEmitter = require("./events.ts");
import { unavailable } from "./internal/errors.ts";
import { ClientRequest } from "./internal/http-request.ts";
import { IncomingMessage } from "./internal/http-response.ts";

const METHODS = `ACL BIND CHECKOUT CONNECT COPY DELETE GET HEAD LINK LOCK M-SEARCH MERGE MKACTIVITY MKCALENDAR MKCOL
  MOVE NOTIFY OPTIONS PATCH POST PROPFIND PROPPATCH PURGE PUT QUERY REBIND REPORT SEARCH SOURCE SUBSCRIBE TRACE UNBIND
  UNLINK UNLOCK UNSUBSCRIBE`.split(/\s+/);

const SERVER_ADVICE = "A tool cannot listen. It takes its input from params, and returns its result.";

/** Has no effect: the broker pools the connections and checks the certificates. */
class Agent extends EventEmitter {
  constructor(readonly options: object = {}) {
    super();
  }

  destroy(): void {}
}

export = {
  ...unavailable("http", ["createServer", "Server", "ServerResponse"], SERVER_ADVICE),
  METHODS,
  STATUS_CODES,
  Agent,
  ClientRequest,
  IncomingMessage,
  globalAgent: new Agent(),
  request: (...args: unknown[]): ClientRequest => new ClientRequest("http:", args),
  get: (...args: unknown[]): ClientRequest => new ClientRequest("http:", args).end(),
};
