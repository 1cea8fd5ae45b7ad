// Tools made from a function in the test. Only its text is sent, so it sees the tool's globals and not the test's.

/**
 * Installs `work` as an approved tool, and gives a function that calls it with JSON arguments. Its `fails` gives the
 * error's text instead. The tool is a function body, or a module if `imports` (its first lines, if any) is a string.
 */
export async function functionTool(app, capabilities, work, { imports, ...definition } = {}) {
  const code =
    imports === undefined
      ? `return await (${work})(...params.args);`
      : `${imports}\nexport default async ({ args }) => await (${work})(...args);`;
  const toolName = await app.install({ code, capabilities, force: true, ...definition });
  const fails = (...args) => app.agent.failure(toolName, { args });
  return Object.assign((...args) => app.agent.call(toolName, { args }), { fails, toolName });
}

/** Enters a secret as a person does. */
export function setSecret(app, name, value) {
  return app.human("set_secret", { name, value });
}
