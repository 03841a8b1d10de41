package api

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/report"
)

type Buy struct {
	Quantity int64   `json:"quantity" minimum:"1" maximum:"1000000"`
	Price    []Units `json:"price,omitempty" minItems:"1" maxItems:"100" doc:"What the user was told that one costs. The buy is denied unless that is the catalog's price."`
}

type Bought struct {
	UID        string  `json:"uid"`
	ItemID     int64   `json:"item_id"`
	Quantity   int64   `json:"quantity"`
	Items      []Units `json:"items" nullable:"false" doc:"What was granted, with a bundle's contents in its place."`
	Paid       []Units `json:"paid" nullable:"false"`
	Detail     string  `json:"detail,omitempty" doc:"A sentence that says why an optional entry was left out."`
	BusinessID string  `json:"business_id" doc:"That of the receipt and the result, under the source exchange."`
	Address    string  `json:"receipt" doc:"The receipt's path."`
}

type buyInput struct {
	Keyed
	ItemPath
	Body Buy
}

func (s *server) buy(ctx context.Context, in *buyInput) (*keyedReply[Bought], error) {
	r := in.request(ctx)
	r.Buy = &decide.Buy{ItemID: in.ItemID, Quantity: in.Body.Quantity}
	for _, units := range in.Body.Price {
		r.Buy.Price = append(r.Buy.Price, grants.Line{ItemID: units.ItemID, Quantity: units.Quantity})
	}
	a, err := s.Store.Answer(ctx, r)
	if err != nil {
		return nil, err
	}
	body := Bought{UID: r.UID, ItemID: in.ItemID, Quantity: in.Body.Quantity}
	if b := a.Bought; b != nil {
		body.Items, body.Paid, body.Detail = unitsOf(b.Items), unitsOf(b.Paid), b.LeftOut
		body.BusinessID, body.Address = b.BusinessID, receiptPath(grants.TypeExchange, b.BusinessID)
	}
	return answered(a, body)
}

type Offers struct {
	UID    string  `json:"uid"`
	Offers []Offer `json:"offers" nullable:"false" doc:"One for each item that has a price and is not retired."`
}

type Offer struct {
	Described
	Price     []Units       `json:"price" nullable:"false" doc:"What one costs."`
	OnSale    Window        `json:"on_sale,omitzero" required:"false"`
	Available int64         `json:"available" doc:"The most that a buy may ask for now, whatever the user's balance. Without a limit it is 1,000,000."`
	Code      decide.Denial `json:"code,omitempty" enum:"not_for_sale,sold_out,limit_reached,paused" doc:"With none available: the denial that a buy would get."`
	Detail    string        `json:"detail,omitempty" doc:"That denial's sentence."`
	ResetsAt  time.Time     `json:"resets_at,omitzero" required:"false" doc:"When a limit next resets. With limit_reached it is the limit that denies the buy, and absent if that never resets."`
}

func (s *server) offers(ctx context.Context, in *UserPath) (*reply[Offers], error) {
	offers, rules, err := report.Offers(ctx, s.Store, in.UID.text)
	view := Offers{in.UID.text, make([]Offer, len(offers))}
	for i, o := range offers {
		view.Offers[i] = Offer{described(rules, o.Item.ID), unitsOf(o.Item.PriceOf(1)), saleOf(o.Item), o.Available, o.Denial, o.Detail, o.ResetsAt.UTC()}
	}
	return &reply[Offers]{view}, err
}
