import { XMLParser } from "npm:fast-xml-parser@5";

interface Params {
  bucket: string;
  prefix?: string;
  region?: string;
}

interface Page {
  Contents?: { Key: string; Size: string }[];
  NextContinuationToken?: string;
}

const parser = new XMLParser({ parseTagValue: false, isArray: (name: string) => name === "Contents" });

export default async function ({ bucket, prefix = "", region = "us-east-1" }: Params) {
  const [accessKeyId, secretAccessKey] = [await secrets.handle("S3_KEY_ID"), await secrets.handle("S3_SECRET")];
  const url = new URL(`https://s3.example.com/${encodeURIComponent(bucket)}?list-type=2`);
  url.searchParams.set("prefix", prefix);
  const objects = [];
  for (;;) {
    const response = await fetch(url, { aws: { accessKeyId, secretAccessKey, region, service: "s3" } });
    if (!response.ok) throw new Error(`HTTP ${response.status}: ${await response.text()}`);
    const page: Page = parser.parse(await response.text()).ListBucketResult;
    objects.push(...(page.Contents ?? []).map(({ Key, Size }) => ({ key: Key, bytes: Number(Size) })));
    if (!page.NextContinuationToken) return { objects, totalBytes: objects.reduce((sum, { bytes }) => sum + bytes, 0) };
    url.searchParams.set("continuation-token", page.NextContinuationToken);
  }
}
