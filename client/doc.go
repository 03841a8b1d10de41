// Package client is what a Go service imports to publish events to grantworker
// and to listen for their results.
//
// # Publishing
//
// Make one [Client] for a NATS connection, and pass [Client.Publish] one event
// or many. It returns nil once the stream holds them. After an error, publish
// again: the worker grants an order once, however often it is sent.
//
//	c, err := client.New(conn, client.Options{})
//	…
//	err = c.Publish(ctx, client.Purchase{OrderID: "A1001", UID: "20001", Items: []client.Item{{ID: 1}}})
//
// Work that no user is waiting for belongs on the [Bulk] lane, which never holds
// up live events. For more events than fit in memory, use a [Sender].
//
// # Listening
//
// A [Listener] calls a service's handlers with what became of each event, at
// least once. That is how a shop learns to pay back a sold-out order.
//
// # Tracing
//
// Messages carry the context's trace in their headers, through OpenTelemetry's
// global propagator. With none set, nothing is added.
package client
