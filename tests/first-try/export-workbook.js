const XLSX = require("xlsx");
const path = require("node:path");
const fs = require("node:fs");

async function main({ dir, rows }) {
  const book = XLSX.utils.book_new();
  XLSX.utils.book_append_sheet(book, XLSX.utils.json_to_sheet(rows), "Data");
  fs.mkdirSync(path.join(dir, "out"), { recursive: true });
  const file = path.join(dir, "out", "report.xlsx");
  XLSX.writeFile(book, file);
  const back = XLSX.readFile(file);
  return {
    sheets: back.SheetNames,
    rows: XLSX.utils.sheet_to_json(back.Sheets.Data),
    written: fs.statSync(file).size > 0,
  };
}

module.exports = main;

if (require.main === module) {
  main(JSON.parse(process.argv[2])).then(console.log);
}
