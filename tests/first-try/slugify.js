export default function slugify({ title, maxLength = 60 }) {
  const slug = title
    .normalize("NFKD")
    .replace(/\p{Diacritic}/gu, "")
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "")
    .slice(0, maxLength);
  return {
    slug,
    words: [...new Intl.Segmenter("en", { granularity: "word" }).segment(title)].filter((s) => s.isWordLike).length,
  };
}
