import fs = require("../fs.ts");

export = fs.promises;
