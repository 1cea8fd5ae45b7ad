import assert = require("assert/build/assert.js");

export = assert;
