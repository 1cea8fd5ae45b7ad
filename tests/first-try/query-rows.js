import { DatabaseSync } from "node:sqlite";

export default function ({ rows, minimum }) {
  const db = new DatabaseSync(":memory:");
  try {
    db.exec("CREATE TABLE orders (customer TEXT, amount REAL)");
    const insert = db.prepare("INSERT INTO orders VALUES (?, ?)");
    for (const row of rows) insert.run(row.customer, row.amount);
    return db
      .prepare(
        "SELECT customer, SUM(amount) AS total FROM orders GROUP BY customer HAVING total >= ? ORDER BY total DESC",
      )
      .all(minimum);
  } finally {
    db.close();
  }
}
