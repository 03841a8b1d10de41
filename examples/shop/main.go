// Command shop sells an item to some buyers, and pays back those who came too late.
//
// With `grantworker dev` running, and GRANT_NATS_URL set as it says:
//
//	go run ./examples/shop
//
// The example catalog has ten of item 3, so of twelve buyers at least two are
// paid back. A second run finds the item sold out.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/examples/connect"
	"github.com/grantworker/grantworker/grants"
)

func main() {
	item := flag.Int64("item", 3, "the item to sell")
	buyers := flag.Int("buyers", 12, "how many users order it")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	c, disconnect, err := connect.Open()
	if err == nil {
		err = run(ctx, os.Stdout, c, *item, *buyers)
		disconnect()
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, c *client.Client, item int64, buyers int) error {
	if buyers < 1 {
		return errors.New("give at least one buyer")
	}
	ctx, done := context.WithCancel(ctx)
	defer done()
	s := &shop{out: out, open: map[string]bool{}, allClosed: done}
	for range buyers {
		order := client.Purchase{OrderID: rand.Text()[:10], UID: "buyer-" + rand.Text()[:6], Items: []client.Item{{ID: item}}}
		// A real shop stores the order first, and publishes until that succeeds.
		s.open[order.OrderID] = true
		if err := c.Publish(ctx, order); err != nil {
			return err
		}
	}

	listener := c.NewListener("example-shop", client.ListenerOptions{})
	listener.On(grants.Granted, grants.TypePurchase, s.granted)
	listener.On(grants.Refused, grants.TypePurchase, s.refused)
	listener.On(grants.Revoked, grants.TypePurchase, s.revoked)
	listener.On(grants.Parked, grants.TypePurchase, s.parked)
	return listener.Run(ctx)
}

// shop keeps its orders in memory, where a real one has a table.
type shop struct {
	out       io.Writer
	allClosed func()

	mu   sync.Mutex
	open map[string]bool
}

func (s *shop) granted(_ context.Context, r grants.Result) error {
	return s.close(r, "delivered")
}

func (s *shop) refused(_ context.Context, r grants.Result) error {
	if r.Reason == grants.Refunded {
		// The shop's own refund overtook the order, so the buyer has the money already.
		return s.close(r, "refunded before")
	}
	return s.close(r, "paid back, "+string(r.Reason))
}

func (s *shop) revoked(_ context.Context, r grants.Result) error {
	return s.close(r, "refunded before")
}

// A parked order may still be granted, so it is not paid back.
func (s *shop) parked(_ context.Context, r grants.Result) error {
	return s.close(r, "passed to support, because "+r.Detail)
}

// close acts once on an order. It goes by the order's id and not the result's, since
// an order can have several results, and each may come more than once.
func (s *shop) close(r grants.Result, how string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.open[r.BusinessID] {
		return nil
	}
	if _, err := fmt.Fprintf(s.out, "order %s of %s: %s\n", r.BusinessID, r.UID, how); err != nil {
		return err // and the result comes again
	}
	if delete(s.open, r.BusinessID); len(s.open) == 0 {
		s.allClosed()
	}
	return nil
}
