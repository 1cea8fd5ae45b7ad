// A .tar.gz laid out as `git archive` writes it.
import { gzipSync } from "node:zlib";

const BLOCK = 512;

function member(name, type, content = "") {
  const bytes = Buffer.from(content);
  const header = Buffer.alloc(BLOCK);
  const octal = (value, offset, width) => header.write(value.toString(8).padStart(width - 1, "0"), offset);
  header.write(name, 0, 100);
  octal(type === "5" ? 0o775 : 0o664, 100, 8);
  for (const offset of [108, 116]) octal(0, offset, 8);
  octal(bytes.length, 124, 12);
  octal(1_700_000_000, 136, 12);
  header.write(`        ${type}`, 148);
  header.write("ustar\u{0}00", 257);
  const checksum = header.reduce((sum, byte) => sum + byte, 0);
  header.fill(0, 148, 156);
  octal(checksum, 148, 8);
  return [header, bytes, Buffer.alloc((BLOCK - (bytes.length % BLOCK)) % BLOCK)];
}

/** A pax record starts with its own length, those digits included. */
function paxRecord(key, value) {
  const rest = ` ${key}=${value}\n`;
  let length = Buffer.byteLength(rest);
  while (Buffer.byteLength(`${length}${rest}`) !== length) length++;
  return `${length}${rest}`;
}

/** `files` maps paths to contents. They are put under `root`. */
export function tarball(root, commit, files) {
  const folders = new Set([...files.keys()].map((path) => path.replace(/[^/]*$/, "")));
  const members = [member("pax_global_header", "g", paxRecord("comment", commit))];
  for (const folder of new Set(["", ...folders])) members.push(member(`${root}/${folder}`, "5"));
  for (const [path, content] of files) {
    const name = `${root}/${path}`;
    if (Buffer.byteLength(name) > 100) members.push(member("long.paxheader", "x", paxRecord("path", name)));
    members.push(member(name, "0", content));
  }
  return gzipSync(Buffer.concat([...members.flat(), Buffer.alloc(2 * BLOCK)]), { level: 1 });
}
