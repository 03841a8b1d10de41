package client

import (
	"cmp"
	"time"
	"unicode/utf8"

	"github.com/grantworker/grantworker/grants"
)

// Event is a [Purchase], [Registration], [Like], [LikeCount], [Refund],
// [Reversal], [Campaign] or [SourceEvent].
//
// Ids are opaque and case-sensitive: 1 to 128 bytes, or 512 for an order, a refund or a
// [SourceEvent], with no control characters and no space at either end. Write a
// numeric id in plain digits. What programs write for a missing value, such as
// "null", is no id.
type Event interface {
	event() (grants.Event, error)
}

// Item is a quantity of one item of the catalog.
type Item struct {
	ID int64
	// Quantity is at most 1,000,000. Zero means 1.
	Quantity int64
	// SKU, if ID is 0, names the item by one of its skus in the catalog.
	SKU string
}

// Purchase grants an order's items, all or none, once per order. Publish it only
// once the order is paid.
type Purchase struct {
	OrderID string
	UID     string
	// Items are all of the order's lines, at most 100.
	Items []Item
	// DeliverAt, if in the future, holds the grant until then.
	DeliverAt time.Time
	// ValidUntil, if set, ends the consumables that this gives.
	ValidUntil time.Time
}

// Registration grants the catalog's registration rewards, once per user.
type Registration struct {
	UID string
	// Name is optional, and is set if it is free. The rewards come either way.
	Name string
}

// Like reports that one user liked a message. Each liker counts once.
type Like struct {
	MessageID string
	AuthorUID string
	LikerUID  string
}

// LikeCount reports a message's likes, for services that count them themselves.
// The highest count reported stands.
type LikeCount struct {
	MessageID string
	AuthorUID string
	Count     int64
}

// Refund takes back an order or a part of it. In place of units that were spent, it
// takes the user's other units of that item. It may arrive before its purchase.
type Refund struct {
	// OrderID is the order's id or, with Source, the ID of a [SourceEvent].
	OrderID string
	// UID is optional. It guards against refunding another user's order.
	UID string
	// Source names a declared source. Empty means a purchase.
	Source string
	// RefundID tells an order's refunds apart, and each happens once. A partial refund needs one.
	RefundID string
	// Items are what is refunded, named as the order named them. None means the whole order.
	Items []Item
}

// Reversal undoes one [Refund], once, as after a dispute that was won. It may arrive
// before that refund.
type Reversal struct {
	// OrderID, UID, Source and RefundID are those of the refund.
	OrderID  string
	UID      string
	Source   string
	RefundID string
}

// Campaign grants items once per campaign and user.
type Campaign struct {
	// Name is made of letters, digits, - and _.
	Name  string
	UID   string
	Items []Item
	// DeliverAt, if in the future, holds the grant until then.
	DeliverAt time.Time
	// ValidUntil, if set, ends the consumables that this gives.
	ValidUntil time.Time
}

// SourceEvent grants items for a source that the catalog declares, such as a
// daily check-in, once per ID.
type SourceEvent struct {
	// Source is the source's name in the catalog.
	Source string
	// ID says what happens once, for example "20001:2027-01-02".
	ID    string
	UID   string
	Items []Item
	// DeliverAt, if in the future, holds the grant until then.
	DeliverAt time.Time
	// ValidUntil, if set, ends the consumables that this gives.
	ValidUntil time.Time
}

func (p Purchase) event() (grants.Event, error) {
	return checked(grants.Event{Type: grants.TypePurchase, ID: p.OrderID, UID: p.UID, Items: lines(p.Items), DeliverAt: p.DeliverAt, ValidUntil: p.ValidUntil})
}

func (r Registration) event() (grants.Event, error) {
	e := grants.Event{Type: grants.TypeRegistration, UID: r.UID}
	// Encoding would turn such a name into another one; the worker passes over it too.
	if utf8.ValidString(r.Name) {
		e.Name = r.Name
	}
	return checked(e)
}

func (l Like) event() (grants.Event, error) {
	// Without a liker, the event would pass for a count of zero.
	if err := grants.CheckID("liker_uid", l.LikerUID); err != nil {
		return grants.Event{}, err
	}
	return checked(grants.Event{Type: grants.TypeLike, ID: l.MessageID, UID: l.AuthorUID, LikerUID: l.LikerUID})
}

func (l LikeCount) event() (grants.Event, error) {
	return checked(grants.Event{Type: grants.TypeLike, ID: l.MessageID, UID: l.AuthorUID, LikeCount: l.Count})
}

func (r Refund) event() (grants.Event, error) {
	return checked(grants.Event{Type: grants.TypeRefund, ID: r.OrderID, UID: r.UID, Source: r.Source, RefundID: r.RefundID, Items: lines(r.Items)})
}

func (r Reversal) event() (grants.Event, error) {
	return checked(grants.Event{Type: grants.TypeReversal, ID: r.OrderID, UID: r.UID, Source: r.Source, RefundID: r.RefundID})
}

func (c Campaign) event() (grants.Event, error) {
	return checked(grants.Event{Type: grants.TypeCampaign, Campaign: c.Name, UID: c.UID, Items: lines(c.Items), DeliverAt: c.DeliverAt, ValidUntil: c.ValidUntil})
}

func (s SourceEvent) event() (grants.Event, error) {
	switch s.Source {
	case grants.TypePurchase, grants.TypeRegistration, grants.TypeLike, grants.TypeRefund, grants.TypeReversal, grants.TypeCampaign:
		return grants.Event{}, &grants.FieldError{Field: "source", Problem: grants.Quote(s.Source) + " is built in; use its own event type"}
	}
	if err := grants.CheckName("source", s.Source); err != nil {
		return grants.Event{}, err
	}
	return checked(grants.Event{Type: s.Source, ID: s.ID, UID: s.UID, Items: lines(s.Items), DeliverAt: s.DeliverAt, ValidUntil: s.ValidUntil})
}

func checked(e grants.Event) (grants.Event, error) {
	// The worker would park such an event as ambiguous.
	if end := e.ValidUntil; !end.IsZero() && (end.Unix() < 1 || end.UTC().Year() > 9999) {
		return e, &grants.FieldError{Field: "valid_until", Problem: "is outside the years 1970 to 9999"}
	}
	return e, e.Validate()
}

func lines(items []Item) []grants.Line {
	lines := make([]grants.Line, len(items))
	for i, item := range items {
		lines[i] = grants.Line{ItemID: item.ID, Quantity: cmp.Or(item.Quantity, 1)}
		if item.ID == 0 {
			lines[i].SKU = item.SKU
		}
	}
	return lines
}
