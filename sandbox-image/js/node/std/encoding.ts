export { decodeBase64, encodeBase64 } from "./encoding/base64.ts";
export { decodeBase64Url, encodeBase64Url } from "./encoding/base64url.ts";
export { decodeHex, encodeHex } from "./encoding/hex.ts";
