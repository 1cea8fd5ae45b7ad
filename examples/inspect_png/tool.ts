import { readFile } from "node:fs/promises";
import { crc32, inflateSync } from "node:zlib";

const SIGNATURE = "89504e470d0a1a0a";
const COLOURS: Record<number, string> = { 0: "grey", 2: "RGB", 3: "palette", 4: "grey and alpha", 6: "RGBA" };

/** A chunk is its data's length, a four-letter type, the data, and a CRC of the type and data. */
function* chunksOf(file: Buffer): Generator<{ type: string; data: Buffer; isIntact: boolean }> {
  for (let start = 8, type = ""; type !== "IEND";) {
    const end = start + 12 > file.length ? Infinity : start + 8 + file.readUInt32BE(start);
    if (end + 4 > file.length) throw new Error(`The file is cut short in the chunk at byte ${start}.`);
    type = file.toString("latin1", start + 4, start + 8);
    const isIntact = crc32(file.subarray(start + 4, end)) === file.readUInt32BE(end);
    yield { type, data: file.subarray(start + 8, end), isIntact };
    start = end + 4;
  }
}

export default async function ({ path }: { path: string }) {
  const file = await readFile(path);
  if (file.toString("hex", 0, 8) !== SIGNATURE) throw new Error(`${path} is not a PNG file.`);
  const chunks = [...chunksOf(file)];
  const text = new Map<string, string>();
  for (const { type, data } of chunks.filter((chunk) => chunk.isIntact)) {
    const keyEnd = data.indexOf(0);
    const key = () => data.toString("latin1", 0, keyEnd);
    if (type === "tEXt") text.set(key(), data.toString("latin1", keyEnd + 1));
    if (type === "zTXt") text.set(key(), inflateSync(data.subarray(keyEnd + 2)).toString("latin1"));
  }
  const header = chunks[0].data;
  return {
    width: header.readUInt32BE(0),
    height: header.readUInt32BE(4),
    bitDepth: header[8],
    colour: COLOURS[header[9]],
    text,
    damaged: chunks.filter((chunk) => !chunk.isIntact).map((chunk) => chunk.type),
  };
}
