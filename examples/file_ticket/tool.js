/** @param {{ title: string, body?: string }} params */
export default async function ({ title, body = "" }) {
  /** @type {{ tickets: { id: number, title: string, open: boolean }[] }} */
  const { tickets } = await mcp.call("tracker", "search_tickets", { query: title });
  const same = tickets.find((ticket) => ticket.open && ticket.title.toLowerCase() === title.toLowerCase());
  if (same) return { id: same.id, created: false };
  const { id } = await mcp.call("tracker", "create_ticket", { title, body });
  return { id, created: true };
}
