/** @param {{ input: any, path?: string }} params */
export default function ({ input, path }) {
  const value = typeof input === "string" ? JSON.parse(input) : input;
  return path ? path.split(".").reduce((found, key) => found?.[key], value) : value;
}
