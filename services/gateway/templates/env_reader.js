/** @param {{ names: string[] }} params */
export default async function ({ names }) {
  return Object.fromEntries(await Promise.all(names.map(async (name) => [name, (await env.get(name)) ?? null])));
}
