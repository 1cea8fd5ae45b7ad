import { cbc, ctr, gcm } from "@noble/ciphers/aes.js";
import { chacha20poly1305 } from "@noble/ciphers/chacha.js";
import type { Cipher } from "@noble/ciphers/utils.js";

export interface Settings {
  key: Uint8Array;
  iv: Uint8Array;
  associatedData: Uint8Array;
  isPadded: boolean;
}

export interface Algorithm {
  keyLength: number;
  acceptsIv(length: number): boolean;
  /** Empty unless the algorithm authenticates. */
  tagLengths: number[];
  open(settings: Settings): Cipher;
}

const AES_MODES: Record<string, Omit<Algorithm, "keyLength">> = {
  cbc: {
    acceptsIv: (length) => length === 16,
    tagLengths: [],
    open: ({ key, iv, isPadded }) => cbc(key, iv, { disablePadding: !isPadded }),
  },
  ctr: { acceptsIv: (length) => length === 16, tagLengths: [], open: ({ key, iv }) => ctr(key, iv) },
  gcm: {
    acceptsIv: (length) => length >= 8,
    tagLengths: [4, 8, 12, 13, 14, 15, 16],
    open: ({ key, iv, associatedData }) => gcm(key, iv, associatedData),
  },
};

export const ALGORITHMS = new Map<string, Algorithm>();
for (const bits of [128, 192, 256]) {
  for (const [name, mode] of Object.entries(AES_MODES)) {
    ALGORITHMS.set(`aes-${bits}-${name}`, { ...mode, keyLength: bits / 8 });
  }
  ALGORITHMS.set(`aes${bits}`, { ...AES_MODES.cbc, keyLength: bits / 8 });
}
ALGORITHMS.set("chacha20-poly1305", {
  keyLength: 32,
  acceptsIv: (length) => length === 12,
  tagLengths: Array.from({ length: 16 }, (_, index) => index + 1),
  open: ({ key, iv, associatedData }) => chacha20poly1305(key, iv, associatedData),
});
