/** @param {{ type: string, data?: object }} params */
export default async function ({ type, data = {} }) {
  const body = JSON.stringify({ type, data });
  const time = Math.floor(Date.now() / 1000);
  // The signature is made outside the jail, so the key never enters it.
  const signature = await secrets.sign("SIGNING_KEY", { data: `${time}.${body}` });
  const response = await fetch("https://hooks.example.com/events", {
    method: "POST",
    headers: { "content-type": "application/json", "x-signature": `t=${time},v1=${signature}` },
    body,
  });
  if (!response.ok) throw new Error(`HTTP ${response.status}: ${await response.text()}`);
  return { status: response.status };
}
