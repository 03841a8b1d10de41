import { mkdir, writeFile } from "node:fs/promises";

// This stands in for a payment provider, and keeps a file for each refund. Like a
// provider, it does nothing for an idempotency key that it has seen.
export async function payBack({ idempotencyKey, reason }) {
  await mkdir("paid-back", { recursive: true });
  try {
    await writeFile(`paid-back/${encodeURIComponent(idempotencyKey)}.txt`, reason, { flag: "wx" });
    console.log(`paid back ${idempotencyKey}: ${reason}`);
  } catch (error) {
    if (error.code !== "EEXIST") throw error;
  }
}
