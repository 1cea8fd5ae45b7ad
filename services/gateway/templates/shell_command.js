/** @param {{ command: string, args?: string[] }} params */
export default async function ({ command, args = [] }) {
  const { stdout, stderr, code } = await exec(command, args);
  return { command, args, stdout, stderr, exitCode: code };
}
