package main

import (
	"context"

	"github.com/grantworker/grantworker/client"
)

// purchaseBytes measures what each of -events different purchases leaves in
// Postgres and in the two streams.
func purchaseBytes(order func(i int) string) measurer {
	return func(ctx context.Context, r *rig) (sample, error) {
		if err := r.serveDatabase(ctx, 0); err != nil {
			return sample{}, err
		}
		w, random := newWorkload("purchase"), r.random()
		for i := range r.events {
			w.events = append(w.events, w.purchase(order(i), firstUID+random.IntN(users), gem, 1+random.IntN(5)))
		}
		s, err := r.ledgerGrowth(ctx, func() error { return r.deliverAsClient(ctx, w) })
		if err != nil {
			return sample{}, err
		}
		for name, each := range map[string]*float64{stream: &s.eventBytes, client.Namespace("").ResultStream(): &s.resultBytes} {
			found, err := r.js.Stream(ctx, name)
			if err != nil {
				return sample{}, err
			}
			*each = float64(found.CachedInfo().State.Bytes) / float64(r.events)
		}
		return s, r.checkRows(ctx, w)
	}
}

// spendBytes measures what each of -events spends adds to Postgres. That includes
// the room that is lost by updating the grants which they draw on.
func spendBytes(ctx context.Context, r *rig) (sample, error) {
	t, err := r.openWallets(ctx, false)
	if err != nil {
		return sample{}, err
	}
	s, err := r.ledgerGrowth(ctx, func() error { return t.spends(spendConnections, anySpender).send(ctx, r, r.events) })
	if err != nil {
		return sample{}, err
	}
	return s, t.check(ctx)
}

// ledgerGrowth shares the growth of the ledger and its indexes among the -events entries that work makes.
func (r *rig) ledgerGrowth(ctx context.Context, work func() error) (sample, error) {
	const size = `select pg_total_relation_size('grantworker.ledger')`
	var before, after float64
	if err := r.db.QueryRow(ctx, size).Scan(&before); err != nil {
		return sample{}, err
	}
	if err := work(); err != nil {
		return sample{}, err
	}
	err := r.db.QueryRow(ctx, size).Scan(&after)
	return sample{value: (after - before) / float64(r.events), unit: "B in Postgres", count: r.events}, err
}

// deliverAsClient sends one event to a message, with the Go client's headers,
// which is the most room that an event can take in the stream.
func (r *rig) deliverAsClient(ctx context.Context, w *workload) error {
	shop, err := client.New(r.js.Conn(), client.Options{})
	if err != nil {
		return err
	}
	sender := shop.NewSender(client.Lane(w.lane), client.SenderOptions{})
	for _, event := range w.events {
		if err := sender.SendMessage(ctx, w.kind, event, 1); err != nil {
			return err
		}
	}
	if err := sender.Flush(ctx); err != nil {
		return err
	}
	return r.awaitDrained(ctx, w.lane)
}
