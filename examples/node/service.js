// Publishes the paid orders on standard input, and pays back those that are refused,
// until Ctrl-C. docs/recipes.md has the rest.
import { createInterface } from "node:readline";
import { jetstream } from "@nats-io/jetstream";
import { open } from "./connect.js";
import { listen } from "./listen.js";
import { payBack } from "./payments.js";

// deploy/nats/users.conf has one user who publishes, and another who listens.
const { GRANT_NATS_URL, SHOP_NATS_URL, PAYMENTS_NATS_URL } = process.env;
const shop = jetstream(await open(SHOP_NATS_URL ?? GRANT_NATS_URL, "_INBOX_shop"));
const payments = await open(PAYMENTS_NATS_URL ?? GRANT_NATS_URL, "_INBOX_payments");

async function sell() {
  for await (const order of createInterface({ input: process.stdin })) {
    // A real shop stores the order first, and publishes until that succeeds.
    await shop.publish("grants.live.purchase", order);
  }
}

async function refused({ business_id: order, reason }) {
  if (reason === "refunded") return; // The buyer has the money already.
  await payBack({ idempotencyKey: order, reason });
  // If support has granted the order in the meantime, this takes it back.
  await shop.publish("grants.live.refund", JSON.stringify({ order_id: order, refund_id: "paid-back" }));
}

await Promise.all([sell(), listen(payments, "payments", "refused", "purchase", refused)]);
