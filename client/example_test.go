package client_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
)

func ExampleClient_Publish() {
	url, stop := exampleServer()
	defer stop()
	conn, err := nats.Connect(url, nats.MaxReconnects(-1))
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	c, err := client.New(conn, client.Options{})
	if err != nil {
		panic(err)
	}

	ctx := context.Background()
	fmt.Println(c.Publish(ctx,
		client.Registration{UID: "20001", Name: "ada"},
		client.Purchase{OrderID: "A1001", UID: "20001", Items: []client.Item{{ID: 1, Quantity: 2}}},
	))
	err = c.Publish(ctx, client.Refund{})
	fmt.Println(errors.Is(err, client.ErrInvalid), err)
	// Output:
	// <nil>
	// true invalid event: order_id is missing
}

func ExampleSender() {
	c, stop := exampleClient()
	defer stop()

	ctx := context.Background()
	s := c.NewSender(client.Bulk, client.SenderOptions{})
	for uid := range 5000 {
		if err := s.Send(ctx, grants.TypeRegistration, fmt.Appendf(nil, `{"uid":%d}`, uid)); err != nil {
			panic(err)
		}
	}
	fmt.Println(s.Flush(ctx), s.Confirmed())
	// Output: <nil> 5000
}

func ExampleListener() {
	c, stop := exampleClient()
	defer stop()

	ctx, cancel := context.WithCancel(context.Background())
	l := c.NewListener("shop", client.ListenerOptions{})
	l.On(grants.Refused, grants.TypePurchase, func(_ context.Context, r grants.Result) error {
		fmt.Println("order", r.BusinessID, "was refused:", r.Reason)
		cancel() // a real service goes on
		return nil
	})
	fmt.Println(l.Run(ctx))
	// Output:
	// order A1002 was refused: sold_out
	// <nil>
}
