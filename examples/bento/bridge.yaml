# Bridges a shop whose events have another shape. docs/recipes.md has the steps.
input:
  nats_jetstream:
    urls: ["${UPSTREAM_NATS_URL}"]
    stream: ORDERS
    durable: grants-bridge
    bind: true

pipeline:
  processors:
    - mapping: |
        map items {
          root = this.lines.not_empty().map_each(line -> {"sku": line.product, "quantity": line.count.not_null()})
        }
        let data = this.data
        root = match this.event {
          "order.paid" => {"type": "purchase", "order_id": $data.order.number, "uid": $data.order.customer.id, "items": $data.apply("items")}
          "order.refunded" => {"type": "refund", "order_id": $data.order.number, "refund_id": $data.refund.id, "items": $data.apply("items")}
          "order.created" => deleted()
          _ => throw("the event is of no known kind")
        }
    # Bento passes on what it could not map. Wrapped like this, it is parked as malformed.
    - catch:
        - mapping: 'root = {"type": "purchase", "unmapped": content().string(), "error": error()}'

output:
  nats_jetstream:
    urls: ["${GRANT_NATS_URL}"]
    subject: grants.live.${! this.type }
