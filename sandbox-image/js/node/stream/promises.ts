import Stream = require("../stream.ts");

export = Stream.promises;
