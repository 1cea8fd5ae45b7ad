import fs from "node:fs";
import path from "node:path";
import readline from "node:readline";
import zlib from "node:zlib";

export default async function ({ dir, file }) {
  let input = fs.createReadStream(path.resolve(dir, file));
  if (file.endsWith(".gz")) input = input.pipe(zlib.createGunzip());
  const counts = {};
  for await (const line of readline.createInterface({ input, crlfDelay: Infinity })) {
    const level = /\b(?<level>INFO|WARN|ERROR)\b/.exec(line)?.groups.level;
    if (level) counts[level] = (counts[level] ?? 0) + 1;
  }
  return counts;
}
