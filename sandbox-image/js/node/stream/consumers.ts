import { Buffer } from "../buffer.ts";
import { type Bytes, toBuffer } from "../internal/bytes.ts";

type Source = AsyncIterable<unknown>;

async function buffer(source: Source): Promise<Bytes> {
  const chunks: Bytes[] = [];
  for await (const chunk of source) chunks.push(toBuffer(chunk));
  return Buffer.concat(chunks);
}

const arrayBuffer = async (source: Source): Promise<ArrayBuffer> => (await buffer(source)).buffer;
const bytes = async (source: Source): Promise<Uint8Array> => new Uint8Array(await arrayBuffer(source));
const blob = async (source: Source): Promise<Blob> => new Blob([await buffer(source)]);
const text = async (source: Source): Promise<string> => new TextDecoder().decode(await buffer(source));
const json = async (source: Source): Promise<unknown> => JSON.parse(await text(source));

export = { arrayBuffer, blob, buffer, bytes, json, text };
