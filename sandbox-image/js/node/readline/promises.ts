import readline = require("../readline.ts");

type Options = Parameters<typeof readline.createInterface>[0];

class Interface extends readline.Interface {
  override question(query: string): Promise<string> {
    return new Promise((resolve) => super.question(query, resolve));
  }
}

export = { Interface, createInterface: (options: Options): Interface => new Interface(options) };
