import { XMLParser } from "npm:fast-xml-parser@5";

interface Item {
  title?: string;
  link?: string;
  guid?: string;
}

const parser = new XMLParser({ parseTagValue: false, isArray: (name: string) => name === "item" });
const idOf = (item: Item) => item.guid ?? item.link ?? item.title;

export default async function ({ url }: { url: string }) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`HTTP ${response.status} from ${url}`);
  const { rss } = parser.parse(await response.text());
  if (!rss) throw new Error(`${url} is not an RSS feed.`);
  const items: Item[] = rss.channel.item ?? [];
  const seen = new Set((await state.get(url)) ?? []);
  // Only what is still in the feed is remembered, so the state does not grow.
  await state.set(url, items.map(idOf));
  return items.filter((item) => !seen.has(idOf(item))).map(({ title, link }) => ({ title, link }));
}
