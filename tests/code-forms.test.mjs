// The shapes in which models write a tool's code, and where errors in it are said to be.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { App, IS_QUICKJS } from "./support/app.mjs";
import { textOf } from "./support/agent.mjs";

const app = await App.start();
after(() => app.stop());
const { agent } = app;

const refusalOf = (code) => agent.refusal("tool", "create_tool", { name: "refused", description: "Never saved", code });

/** Each doubles `params.n`. */
const FORMS = {
  "a function body": "return params.n * 2;",
  "a body that awaits": "const n = await Promise.resolve(params.n);\nreturn n * 2 // a last comment",
  "a body that is not strict": "total = params.n; with (Math) { return total * max(1, 02); }",
  "a body with names that modules reserve": "var package = params.n, public = 2; return package * public;",
  "a body with an HTML-like comparison": "let a = 3; const yes = params.n-->a; return yes && (params.n + 1) * 2;",
  "a body that returns only in branches": "try { if (params.n) return params.n * 2; } catch { return 0; }",
  "a body with imports": 'import { basename } from "node:path";\nreturn basename("/a/2") * params.n;',
  "a body that names things as the globals are named":
    "const fs = 1, env = 1, state = 0, exec = 0, sql = 0, fetch = 0, module = 0, exports = 0; return params.n * (fs + env);",
  "a body that returns a function": "return async ({ n }) => n * 2;",
  "a bare expression": "params.n * 2",
  "a last expression": "const { n } = params;\nn * 2;",
  "a last call of a method": "const list = [params.n, params.n];\nlist.reduce((a, b) => a + b)",
  "a default function": "export default async function (params) { return params.n * 2; }",
  "a default function that is used above":
    "const one = twice({ n: 0.5 });\nexport default function twice({ n }) { return n * 2; }",
  "a default arrow": "export default ({ n }) => n * 2",
  "a default name": "const twice = ({ n }) => n * 2;\nexport default twice;",
  "a name exported as default": "function twice({ n }) { return n * 2; }\nexport { twice as default };",
  "a default beside other exports":
    "export const factor = 2; export const other = () => 0; export default (p) => p.n * factor;",
  "a default object with a method": "export default { factor: 2, async run({ n }) { return n * this.factor; } };",
  "one named export": "export function twice({ n }) { return n * 2; }",
  "one exported function beside constants":
    'export const description = "x";\nexport function twice({ n }) { return n * 2; }',
  "an exported handler beside helpers": "export const twice = (n) => n * 2;\nexport const handler = (p) => twice(p.n);",
  "a module that awaits at the top": "const factor = await Promise.resolve(2);\nexport default ({ n }) => n * factor;",
  "a module with its own params": "const params = { factor: 2 };\nexport default ({ n }) => n * params.factor;",
  "a module with an import at its end": 'export default ({ n }) => n * path.basename("/2");\nimport path from "path";',
  "a module with createRequire": `import { createRequire } from "node:module";
    const require = createRequire(import.meta.url);
    export default ({ n }) => n * require("path").basename("/2");`,
  "a module that works out its folder": `import { fileURLToPath } from "node:url"; import { dirname } from "node:path";
    const __dirname = dirname(fileURLToPath(import.meta.url));
    export default ({ n }) => __dirname.startsWith("/") && n * 2;`,
  "a module that is also a program": 'export default ({ n }) => n * 2;\nif (import.meta.main) throw new Error("run");',
  "module.exports": '"use strict";\nmodule.exports = async (params) => params.n * 2;',
  "module.exports with one function": "function twice({ n }) { return n * 2; }\nmodule.exports = { twice };",
  "exports.handler": "exports.other = () => 0;\nexports.handler = async ({ n }) => n * 2;",
  "exports.default": "exports.default = ({ n }) => n * 2;",
  "CommonJS that is not strict": "module.exports = ({ n }) => { total = n * 2; return total; };",
  "CommonJS with __dirname": "module.exports = ({ n }) => __filename.startsWith(__dirname) && n * 2;",
  "CommonJS that is also a program":
    'module.exports = ({ n }) => n * 2;\nif (require.main === module) throw new Error("run");',
  "a TypeScript body": "const n: number = params.n as number;\nreturn n! * 2;",
  "TypeScript enums": `enum Factor { One = 1, Two }  const enum Word { Two = "Two" }
    export default ({ n }: { n: number }): number => n * Factor[Word.Two] * (Factor[1] === "One" ? 1 : 0);`,
  "TypeScript generics": "const same = <T,>(value: T): T => value;\nreturn same<number>(params.n) * 2;",
  "a type argument as the only TypeScript": "return await Promise.resolve<number>(params.n * 2);",
  "TypeScript classes": `abstract class Base { abstract apply(n: number): number }
    class Scale extends Base { constructor(private readonly by: number) { super(); } override apply(n: number) { return n * this.by; } }
    export default (p: Record<"n", number>) => new Scale(2).apply(p.n);`,
  "TypeScript namespaces and overloads": `namespace Maths { export const two = 2; }
    function twice(p: { n: number }): number;
    function twice(p: any) { return p.n * Maths.two; }
    export default twice;`,
  "imports of types only": `import type { A } from "not-a-package"; import { B } from "nor-this";
    export interface Args extends A, B { n: number }
    export default (p: Args) => p.n * 2;`,
  "a TypeScript function beside exported types":
    "export type Args = { n: number };\nfunction twice(p: Args) { return p.n * 2; }",
  "TypeScript's import = require":
    'import path = require("path");\nexport = (p: any) => p.n * Number(path.basename("/2"));',
  "using declarations": "let n = params.n; { using _ = { [Symbol.dispose]() { n *= 2; } }; } return n;",
  "a fence": "```js\nreturn params.n * 2;\n```",
  "a fence round TypeScript, with CRLF": "\r\n```typescript\r\nexport default (p: any) => p.n * 2;\r\n```\r\n",
  "a shebang": "#!/usr/bin/env node\nmodule.exports = ({ n }) => n * 2;",
  "a byte-order mark": "\ufeffreturn params.n * 2;",
  "a bare arrow": "async (params) => { return params.n * 2; }",
  "a bare arrow with types": "({ n }: { n: number }): number => n * 2;",
  "an anonymous function": "async function (params) { return params.n * 2; }",
  "an anonymous function after a comment": "// Doubles a number.\nfunction ({ n }) { return n * 2; }",
  "a function in brackets": "(function ({ n }) { return n * 2; })",
  "a body in braces": "{ const { n } = params; return n * 2; }",
  "an IIFE": "(async () => { return params.n * 2; })();",
  "an awaited IIFE after a constant": "const factor = 2;\nawait (async function () { return params.n * factor; })()",
  "main()": "async function main() { return params.n * 2; }\nmain();",
  "main().catch()": "async function main(p) { return p.n * 2; }\nmain(params).catch(console.error);",
  "main, never called":
    "const twice = (n) => n * 2;\nfunction spare() {}\nasync function main({ n }) { return twice(n); }",
  "a named function only": "function twice(params) { return params.n * 2; }",
  "a named arrow only": "const twice = async ({ n }) => n * 2;",
  "a named function with a helper": "function add(a, b) { return a + b; }\nfunction twice({ n }) { return add(n, n); }",
  "a recursive named function": "function twice({ n }) { return n === 0 ? 0 : 2 + twice({ n: n - 1 }); }",
  "a named function after set-up":
    "const table = new Map();\ntable.set(1, 2);\nfunction twice({ n }) { return n * table.get(1); }",
};

for (const [form, code] of Object.entries(FORMS)) {
  test(`runs ${form}`, async () => {
    assert.equal(await agent.evaluate(code, { n: 21 }), 42);
  });
}

test("a body that is there for its effect returns null", async () => {
  const { name } = await agent.create({ code: 'const word = "done";\nconsole.log(word);' });
  assert.equal(textOf(await agent.raw(name)), "null\n\nLogs:\n[LOG] done");
});

test("a module is strict", async () => {
  const { name } = await agent.create({ code: "export default () => (total = 1);" });
  assert.match(await agent.failure(name), /ReferenceError: total is not defined/);
});

for (const [form, code] of Object.entries({
  "two functions": "function first(p) { return 1; }\nfunction second(p) { return 2; }",
  "two functions after set-up": "console.log(0);\nfunction first(p) { return 1; }\nfunction second(p) { return 2; }",
  "two exported functions": "export const first = () => 1;\nexport const second = () => 2;",
  "two functions in module.exports": "module.exports = { first() {}, second() {} };",
  "a function of several parameters": "function add(a, b) { return a + b; }",
  "a class": "class Tool { run(params) { return 1; } }",
  "an object with a method": "const tool = { name: 'x', compute(params) { return 1; } };",
  "an exported constant": "export const answer = 42;",
  types: "interface Args { n: number }",
  "a comment": "// The code goes here.",
})) {
  test(`code that only defines ${form} is told what to write`, async () => {
    const reply = await agent.raw("run", { action: "execute_code", args: { code } });
    assert.match(textOf(reply), /Write:? (export default async function \(params\)|a function body)/);
    assert.equal(reply.isError, true);
  });
}

test("empty code and code that was escaped twice are explained", async () => {
  assert.match(await refusalOf(" \n"), /The code is empty/);
  assert.match(await refusalOf("const a = 1;\\nreturn a;"), /it was escaped twice/);
});

test("validate_tool checks code without saving or running it", async () => {
  await agent.act("tool", "validate_tool", { code: 'throw new Error("run")' });
  assert.equal(await agent.refusal("tool", "validate_tool", { code: "return (" }), await refusalOf("return ("));
});

/** Takes the ▶ out of `marked`. Gives the code, and what an error there must say. Columns count UTF-16 units, as Node's do. */
function placeIn(marked) {
  const lines = marked.replace("\ufeff", "").split(/\r?\n/);
  const index = lines.findIndex((line) => line.includes("▶"));
  const column = lines[index].indexOf("▶") + 1;
  const place = `  at line ${index + 1}, column ${column}: ${lines[index].replace("▶", "").trim()}`;
  return { code: marked.replace("▶", ""), line: index + 1, place };
}

for (const [form, marked] of Object.entries({
  "a body": "const a = 1;\n  const ▶= 2;",
  "the first line": "return 1 +▶;",
  CRLF: "const a = 1;\r\n\r\nreturn a *▶;\r\n",
  "a byte-order mark": "\ufeffreturn 1 +▶;",
  "wide characters": 'const a = "é😀" +▶;',
  "a fence": "```js\nconst a = 1;\nreturn a +▶;\n```",
  "an anonymous function": "function (params) {\n  return 1 +▶;\n}",
  TypeScript: "interface A { n: number }\nconst a: A = { n: 1 };\nreturn a.n +▶;",
  "a module": 'import path from "node:path";\nexport default () => {\n  return path.join(▶;\n};',
  "a name declared twice": "let a;\nlet ▶a;\nreturn a;",
  "a name declared twice in TypeScript": "type N = number;\n\nlet a: N;\nlet ▶a: N;\nreturn a;",
  "await in a plain function": "function f() {\n  return ▶await g();\n}\nreturn f();",
  "an unsupported import": 'const a = 1;\nimport net from ▶"node:net";\nreturn net;',
})) {
  test(`a syntax error has the author's line and column: ${form}`, async () => {
    const { code, line, place } = placeIn(marked);
    const lines = (await refusalOf(code)).split("\n");
    assert.ok(lines[0].startsWith(`Syntax Error (line ${line}): `), lines[0]);
    assert.deepEqual(lines.slice(1), [place]);
  });
}

const LOG = 'console.log("before");';
const THROW = 'throw ▶new RangeError("too far");';

for (const [form, marked] of Object.entries({
  "the first line": `${LOG} ${THROW}`,
  "a body": `${LOG}\n\n  ${THROW}`,
  CRLF: `${LOG}\r\n\r\n\t${THROW}\r\n`,
  "a byte-order mark": `\ufeff${LOG} ${THROW}`,
  "wide characters": `${LOG}\nconst a = "é😀"; ${THROW}`,
  "a fence": `\`\`\`js\n${LOG}\n${THROW}\n\`\`\``,
  "an anonymous function": `function () { ${LOG} ${THROW} }`,
  "a bare arrow": `() => { ${LOG} ${THROW} }`,
  "a helper, after an await": `async function help() {\n  await null;\n  ${THROW}\n}\n${LOG}\nreturn await help();`,
  "a timer": `${LOG}\nawait new Promise(() => setTimeout(() => {\n  ${THROW}\n}));`,
  "a module": `import {\n  join,\n} from "node:path"; export default () => { ${LOG} ${THROW} };`,
  CommonJS: `const path = require("path");\nmodule.exports = () => {\n  ${LOG}\n  ${THROW}\n};`,
  TypeScript: `interface A {\n  n: number;\n}\nenum E { X }\nexport default (a: A): E => {\n  ${LOG}\n  const b: A = a; ${THROW}\n};`,
  "TypeScript with CRLF and a byte-order mark": `\ufefftype A = 1;\r\n\r\n${LOG}\r\nconst a: string = "😀"; ${THROW}`,
})) {
  const skip = IS_QUICKJS && form === "wide characters" && "QuickJS counts an emoji as one column";
  test(`a run-time error has the author's line and column, and the logs: ${form}`, { skip }, async () => {
    const { code, place } = placeIn(marked);
    const { name } = await agent.create({ code });
    assert.equal(await agent.failure(name), `Execution Error: RangeError: too far\n${place}\n\nLogs:\n[LOG] before`);
  });
}

for (const [source, marked] of Object.entries({
  "the engine": 'const text = "{";\nreturn JSON.▶parse(text);',
  "a Web API": 'const text = "no";\nreturn ▶new URL(text);',
  "a node: module": 'const path = require("path");\nreturn path.▶join(1);',
  "the broker": 'const name = "HOME";\nconst home = await env.▶get(name);\nreturn home;',
})) {
  test(`an error from ${source} has the author's line`, async () => {
    const { code, line } = placeIn(marked);
    const { name } = await agent.create({ code });
    assert.match(await agent.failure(name), new RegExp(`\\n  at line ${line}, column \\d+: `));
  });
}

test("whatever is thrown is reported", async () => {
  const firstLine = async (code) => (await agent.refusal("run", "execute_code", { code })).split("\n")[0];
  assert.equal(await firstLine('throw "text";'), "Execution Error: text");
  assert.equal(await firstLine("throw { code: 7 };"), "Execution Error: { code: 7 }");
  assert.equal(
    await firstLine('throw new Error("outer", { cause: new Error("inner") });'),
    "Execution Error: outer (caused by inner)",
  );
  assert.equal(
    await firstLine("await new Promise(() => {});"),
    "Execution Error: The tool is waiting for a promise that nothing will ever settle.",
  );
});

test("a promise that fails with nothing awaiting it is logged", async () => {
  const code = 'Promise.reject(new Error("unheard")); await new Promise((done) => setTimeout(done)); return 1;';
  const { name } = await agent.create({ code });
  assert.equal(textOf(await agent.raw(name)), "1\n\nLogs:\n[ERROR] A promise that was not awaited failed: unheard");
});
