const { scryptSync, randomBytes, createCipheriv, createDecipheriv, timingSafeEqual } = require("node:crypto");
const assert = require("node:assert/strict");

function sealNote({ text, password }) {
  const key = scryptSync(password, "notes-v1", 32);
  const iv = randomBytes(12);
  const cipher = createCipheriv("aes-256-gcm", key, iv);
  const sealed = Buffer.concat([cipher.update(text, "utf8"), cipher.final()]);
  const decipher = createDecipheriv("aes-256-gcm", key, iv).setAuthTag(cipher.getAuthTag());
  const opened = Buffer.concat([decipher.update(sealed), decipher.final()]);
  assert.ok(timingSafeEqual(opened, Buffer.from(text)));
  return { bytes: sealed.length, opened: opened.toString(), keyId: key.subarray(0, 4).toString("hex") };
}
