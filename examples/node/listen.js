import { AckPolicy, jetstreamManager } from "@nats-io/jetstream";

export async function listen(nc, name, outcome, source, handle) {
  // The check would ask for the account's details, which a listener may not read.
  const manager = await jetstreamManager(nc, { checkAPI: false });
  const info = await manager.consumers.add("GRANT_RESULTS", {
    durable_name: `${name}_${outcome}_${source}`,
    filter_subject: `grants.results.${outcome}.${source}`,
    ack_policy: AckPolicy.Explicit,
    max_deliver: -1,
    max_ack_pending: -1,
  });
  const consumer = manager.jetstream().consumers.getConsumerFromInfo(info);
  for await (const message of await consumer.consume({ max_messages: 1, abort_on_missing_resource: true })) {
    let failed = false;
    for (const result of message.json().results) {
      message.working();
      try {
        await handle(result);
      } catch (error) {
        console.error(`result ${result.id} will come again: ${error}`);
        failed = true;
      }
    }
    if (failed) message.nak(1000);
    else message.ack();
  }
}
