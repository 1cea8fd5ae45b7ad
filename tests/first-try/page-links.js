const axios = require("axios");
const cheerio = require("cheerio");

exports.handler = async ({ baseUrl, path = "/" }) => {
  const { data: html } = await axios.get(path, { baseURL: baseUrl, timeout: 5000 });
  const $ = cheerio.load(html);
  return {
    title: $("title").text().trim(),
    links: $("a[href]")
      .map((_, a) => ({ text: $(a).text().trim(), path: new URL($(a).attr("href"), baseUrl).pathname }))
      .get(),
  };
};
