import { jetstream } from "@nats-io/jetstream";
import { open } from "./connect.js";

const nc = await open(process.env.GRANT_NATS_URL, process.env.GRANT_NATS_INBOX_PREFIX);
try {
  const event = { order_id: "B3", uid: "20001", item_id: 1, quantity: 2 };
  // Rejects unless the stream has the event. Then publish it again.
  await jetstream(nc).publish("grants.live.purchase", JSON.stringify(event));
} finally {
  await nc.close();
}
