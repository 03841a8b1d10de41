// Command listen prints the purchases that are to be paid back, until Ctrl-C.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/examples/connect"
	"github.com/grantworker/grantworker/grants"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	c, disconnect, err := connect.Open()
	if err != nil {
		return err
	}
	defer disconnect()

	listener := c.NewListener("payments", client.ListenerOptions{})
	listener.On(grants.Refused, grants.TypePurchase, func(_ context.Context, r grants.Result) error {
		if r.Reason == grants.Refunded {
			return nil // The buyer has the money already.
		}
		// Call your payment provider here, with the order's id as the idempotency key.
		_, err := fmt.Printf("pay back %s: %s\n", r.BusinessID, r.Reason)
		return err
	})
	return listener.Run(ctx)
}
