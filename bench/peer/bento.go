package main

import (
	"context"

	_ "github.com/lib/pq"                                          // the driver behind Bento's "postgres"
	_ "github.com/warpstreamlabs/bento/public/components/nats"     // the input
	_ "github.com/warpstreamlabs/bento/public/components/pure"     // archive
	_ "github.com/warpstreamlabs/bento/public/components/sql/base" // the outputs
	"github.com/warpstreamlabs/bento/public/service"
)

// The consumer is a push consumer, since Bento pulls one message at a time.
const bentoInput = `
http: {enabled: false}
logger: {level: WARN}
metrics: {none: {}}
input:
  nats_jetstream:
    urls: ["${GRANT_NATS_URL}"]
    subject: grants.live.>
    stream: ` + stream + `
    durable: ` + durable + `
    bind: true
    max_ack_pending: 0 # as the consumer has it
    ack_wait: ""
`

// The batches are not sorted, so two with the same keys can deadlock. The short
// time-out breaks that at once, and Bento tries the loser again.
const bentoInsert = `
output:
  sql_insert:
    driver: postgres
    dsn: "${GRANT_DATABASE_URL}&deadlock_timeout=5ms&binary_parameters=yes"
    init_verify_conn: true
    table: backpack
    columns: [idempotent, uid, item_id, quantity]
    args_mapping: 'root = [this.item_id.string() + "_3_" + this.order_id, this.uid, this.item_id, this.quantity]'
    suffix: on conflict do nothing
    max_in_flight: 2
    batching: {count: 500, period: 50ms}
`

// Bento parses no JSON here: it joins a batch's messages, and Postgres does the rest.
const bentoSQL = `
output:
  sql_raw:
    driver: postgres
    dsn: "${GRANT_DATABASE_URL}&binary_parameters=yes"
    init_verify_conn: true
    conn_max_idle: 3
    query: |
      insert into backpack (idempotent, uid, item_id, quantity)
      select item_id || '_3_' || order_id collate "C", uid, item_id, quantity
      from json_to_recordset(('[' || replace($1, chr(10), ',') || ']')::json)
        as event (order_id text, uid text, item_id bigint, quantity bigint)
      order by 1
      on conflict do nothing
    args_mapping: root = [content().string()]
    max_in_flight: 3
    batching:
      count: 1000
      period: 50ms
      processors:
        - archive: {format: lines}
`

func bento(output string) func(context.Context) error {
	return func(ctx context.Context) error {
		builder := service.NewStreamBuilder()
		if err := builder.SetYAML(bentoInput + output); err != nil {
			return err
		}
		pipeline, err := builder.Build()
		if err != nil {
			return err
		}
		return pipeline.Run(ctx)
	}
}
