import path = require("../path.ts");

export = path;
