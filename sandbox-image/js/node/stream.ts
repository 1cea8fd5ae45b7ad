import Stream = require("readable-stream/lib/stream.js");
import * as adapters from "./internal/web-adapters.ts";

Object.assign(Stream.Readable, { fromWeb: adapters.readableFromWeb, toWeb: adapters.readableToWeb });
Object.assign(Stream.Writable, { fromWeb: adapters.writableFromWeb, toWeb: adapters.writableToWeb });
Object.assign(Stream.Duplex, { fromWeb: adapters.duplexFromWeb, toWeb: adapters.duplexToWeb });

export = Stream;
