import assert = require("../assert.ts");

export = assert.strict;
