// Command publish sends one purchase.
package main

import (
	"context"
	"log"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/examples/connect"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	c, disconnect, err := connect.Open()
	if err != nil {
		return err
	}
	defer disconnect()
	return c.Publish(ctx, client.Purchase{OrderID: "B1", UID: "20001", Items: []client.Item{{ID: 1, Quantity: 2}}})
}
