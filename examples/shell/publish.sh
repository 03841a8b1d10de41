#!/bin/sh
# Publishes one purchase with the nats command.
nats --server "${GRANT_NATS_URL:?}" --inbox-prefix "${GRANT_NATS_INBOX_PREFIX:-_INBOX}" \
  pub --jetstream grants.live.purchase '{"order_id":"B2","uid":"20001","item_id":1}'
