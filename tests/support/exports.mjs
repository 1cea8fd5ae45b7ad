// Exports and marketplace entries in both formats, made and checked with node:crypto alone.
import { createHash, createPublicKey, generateKeyPairSync, sign, verify } from "node:crypto";

const WHEN = "2025-03-01T09:30:00.000Z";

export function fingerprintOf(publicKeyPem) {
  const keyBytes = createPublicKey(publicKeyPem).export({ type: "spki", format: "der" }).subarray(-32);
  return `SHA256:${createHash("sha256").update(keyBytes).digest("base64").replaceAll("=", "")}`;
}

export function newSigner() {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519", {
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
  return { publicKey, privateKey, fingerprint: fingerprintOf(publicKey) };
}

/** RFC 8785, which is JavaScript's own notation with keys sorted by UTF-16 code units. */
export function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return `{${keys.toSorted().map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`)}}`;
}

const signedBytes = (file) =>
  Buffer.from(`architect-export-v2\n${canonical({ ...file, signature: { ...file.signature, value: undefined } })}`);

export const hasValidSignature = (file) =>
  verify(null, signedBytes(file), file.signature.publicKey, Buffer.from(file.signature.value, "base64"));

/** `file`, signed afresh by `signer`. */
export function signedBy({ publicKey, privateKey }, file) {
  const signature = { algorithm: "ed25519", publicKey };
  const value = sign(null, signedBytes({ ...file, signature }), privateKey).toString("base64");
  return { ...file, signature: { ...signature, value } };
}

const DEFAULTS = { description: "For a test", code: "return 1;", schema: { type: "object" }, category: "other" };

/** An export in our format. Without a signer it is unsigned. */
export function makeExport(tool, signer, dependencies) {
  const whole = (fields) => ({ ...DEFAULTS, version: 1, ...fields });
  const bundled = dependencies && { dependencies: dependencies.map(whole) };
  const file = { formatVersion: 2, exportedAt: WHEN, tool: whole(tool), ...bundled };
  return signer ? signedBy(signer, file) : file;
}

/** A tool as the original writes it, with capabilities as objects. */
export function originalTool(fields) {
  const empty = { capabilities: [], tags: [], dependencies: [] };
  return { name: fields.name, ...DEFAULTS, ...empty, version: 1, createdAt: WHEN, updatedAt: WHEN, ...fields };
}

/** An export in the original's format, which signs six fields as JSON.stringify writes them. */
export function makeOriginalExport(fields, signer) {
  const file = { formatVersion: 1, exportedAt: WHEN, tool: originalTool(fields) };
  if (!signer) return file;
  const { name, code, schema, capabilities, imports, version } = file.tool;
  const signed = JSON.stringify({
    name,
    code,
    schema,
    capabilities: capabilities ?? [],
    imports: imports ?? [],
    version,
  });
  const value = sign(null, Buffer.from(signed), signer.privateKey).toString("base64");
  return { ...file, signature: { algorithm: "ed25519", publicKey: signer.publicKey, value } };
}

/** A marketplace's entry for an export of either format. */
export function makeEntry(exportedTool, more) {
  const { name, description, version, category, tags = [] } = exportedTool.tool;
  const listing = { id: name, name, description, author: "tester", version: `${version}`, category, tags };
  return { ...listing, exportedTool, exportedAt: WHEN, ...more };
}

/** Entries as the files of a marketplace. */
export const entryFiles = (...entries) => Object.fromEntries(entries.map((entry) => [`tools/${entry.id}.json`, entry]));
