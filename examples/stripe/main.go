// Command stripe turns Stripe's webhook events into purchases, refunds and reversals.
//
// It reads the events from standard input, and checks no signature. Do that first,
// with Stripe's own library. docs/recipes.md has the rest.
package main

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/examples/feed"
)

func main() {
	s := shop{paid: map[string]int64{}}
	if err := feed.Run(context.Background(), s.events); err != nil {
		log.Fatal(err)
	}
}

type webhook struct {
	Type string `json:"type"`
	Data struct {
		Object object `json:"object"`
	} `json:"data"`
}

// object has the fields that are needed of a PaymentIntent, a Refund or a Dispute.
type object struct {
	ID            string `json:"id"`
	PaymentIntent string `json:"payment_intent"`
	Amount        int64  `json:"amount"`
	Status        string `json:"status"`
	// Metadata is what the shop set when it created the payment or the refund.
	Metadata struct {
		UID   string `json:"uid"`
		Items string `json:"items"` // such as {"com.example.gems500":2}
	} `json:"metadata"`
}

// shop keeps each payment's amount in memory, where a real one has a table of orders.
type shop struct{ paid map[string]int64 }

func (s shop) events(w webhook) ([]client.Event, error) {
	o := w.Data.Object
	switch w.Type {
	case "payment_intent.succeeded":
		s.paid[o.ID] = o.Amount
		items, err := o.items()
		return []client.Event{client.Purchase{OrderID: o.ID, UID: o.Metadata.UID, Items: items}}, err
	case "refund.created", "refund.updated", "refund.failed":
		return s.refund(o)
	case "charge.dispute.funds_withdrawn":
		return []client.Event{client.Refund{OrderID: o.PaymentIntent, RefundID: o.ID}}, nil
	case "charge.dispute.closed", "charge.dispute.funds_reinstated":
		if o.Status == "won" {
			return []client.Event{client.Reversal{OrderID: o.PaymentIntent, RefundID: o.ID}}, nil
		}
	}
	return nil, nil
}

func (s shop) refund(o object) ([]client.Event, error) {
	refund := client.Refund{OrderID: o.PaymentIntent, RefundID: o.ID}
	switch {
	case o.Status == "failed" || o.Status == "canceled":
		return []client.Event{client.Reversal{OrderID: o.PaymentIntent, RefundID: o.ID}}, nil
	case o.Amount > 0 && o.Amount == s.paid[o.PaymentIntent]:
		return []client.Event{refund}, nil
	}
	// Stripe refunds money and not items, so a partial refund has to name them.
	var err error
	refund.Items, err = o.items()
	return []client.Event{refund}, err
}

// items never returns an empty list, which in a refund would mean the whole order.
func (o object) items() ([]client.Item, error) {
	var quantities map[string]int64
	if err := json.Unmarshal([]byte(o.Metadata.Items), &quantities); err != nil || len(quantities) == 0 {
		return nil, fmt.Errorf(`%s names no items; set its metadata.items to SKUs and quantities, such as {"com.example.gems500":2}`, o.ID)
	}
	var items []client.Item
	for _, sku := range slices.Sorted(maps.Keys(quantities)) {
		quantity := quantities[sku]
		if quantity < 1 {
			return nil, fmt.Errorf("%s has %d of %s in metadata.items; give 1 or more", o.ID, quantity, sku)
		}
		items = append(items, client.Item{SKU: sku, Quantity: quantity})
	}
	return items, nil
}
