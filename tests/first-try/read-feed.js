import http from "node:http";
import { XMLParser } from "fast-xml-parser";
import { v5 as uuidv5 } from "uuid";

const get = (url) =>
  new Promise((resolve, reject) => {
    http
      .get(url, (res) => {
        let body = "";
        res.setEncoding("utf8");
        res.on("data", (chunk) => (body += chunk));
        res.on("end", () => (res.statusCode === 200 ? resolve(body) : reject(new Error(`HTTP ${res.statusCode}`))));
      })
      .on("error", reject);
  });

export default async function readFeed({ baseUrl }) {
  const { rss } = new XMLParser({ isArray: (name) => name === "item" }).parse(await get(`${baseUrl}/feed.xml`));
  return rss.channel.item.map((item) => ({
    id: uuidv5(item.link, uuidv5.URL),
    title: item.title,
    published: new Date(item.pubDate),
  }));
}
