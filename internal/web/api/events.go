package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/consumer"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/store/report"
)

// settleWait is how long a caller waits for an outcome before it is told to look later.
const settleWait = 2 * time.Second

type sendInput struct{ RawBody []byte }

type sendReply struct {
	Status   int
	Location string `header:"Location" doc:"With 202: the receipt's path."`
	Body     Receipt
}

// send publishes first, so that the event is safe whatever happens next.
func (s *server) send(ctx context.Context, in *sendInput) (*sendReply, error) {
	e, err := grants.Parse("", bytes.Clone(in.RawBody)) // huma reuses the buffer, and a publish may outlive the request
	if e.Flaw != "" {
		return nil, malformed(err)
	}
	if caller := callerOf(ctx); !caller.May(config.ScopeSend + e.Type) {
		return nil, forbidden(caller, config.ScopeSend+e.Type)
	}
	if err := s.checkStandIn(ctx, &e); err != nil {
		return nil, err
	}
	if err := s.publish(ctx, &e); err != nil {
		return nil, err
	}
	r, err := receiptOf(&e, s.settle(ctx, &e))
	if r.Outcome == pending || r.Outcome == grants.Parked {
		return &sendReply{http.StatusAccepted, r.Address, r}, err
	}
	return &sendReply{Status: http.StatusOK, Body: r}, err
}

func malformed(flaw error) error {
	return problemf(http.StatusUnprocessableEntity, string(grants.Malformed), "%v", flaw)
}

// checkStandIn lets an event with a stand-in id pass only if it repeats or refunds a settled one.
func (s *server) checkStandIn(ctx context.Context, e *grants.Event) error {
	flaw := e.StandIn()
	if flaw == nil {
		return nil
	}
	verdicts, err := s.Store.NewPreview(1).Decide(ctx, []grants.Event{*e})
	if err != nil {
		return err
	}
	st, err := report.EventStanding(ctx, s.Store, e)
	if verdicts[0].Reason == grants.Malformed || st.Holdup != nil && st.Holdup.Reason == grants.Malformed {
		return malformed(flaw)
	}
	return err
}

func (s *server) publish(ctx context.Context, e *grants.Event) error {
	sender := s.Client.NewSender(client.Live, client.SenderOptions{})
	err := cmp.Or(sender.SendMessage(ctx, e.Type, e.Payload, 1), sender.Flush(ctx))
	switch {
	case err == nil:
		return nil
	case errors.Is(err, client.ErrTooLarge):
		return problemf(http.StatusRequestEntityTooLarge, "invalid", "the event is larger than the stream takes; leave out fields that are not needed")
	}
	s.logFailure(ctx, "publish", err)
	return unavailable("unconfirmed", "the stream did not confirm the event; send it again")
}

// settle reads the standing afterwards rather than trust its own verdict, which
// is a bare duplicate if the lane or an earlier try was first. The standing is
// empty if Postgres did not answer.
func (s *server) settle(ctx context.Context, e *grants.Event) (st report.Standing) {
	if s.Consumer.Problems()[consumer.Postgres] != nil {
		return st
	}
	bounded, cancel := context.WithTimeout(ctx, settleWait)
	defer cancel()
	_, err := s.Consumer.Settle(bounded, *e)
	if err == nil {
		st, err = report.EventStanding(bounded, s.Store, e)
	}
	if err != nil {
		s.logFailure(ctx, "settle", err)
		return report.Standing{}
	}
	return st
}

// receiptOf answers for this event alone, never for another that has its boundary.
func receiptOf(e *grants.Event, st report.Standing) (Receipt, error) {
	r := pendingReceipt(e.SourceName(), e.BusinessID(), e.UID)
	switch h := st.Holdup; {
	// A refund that lacks its source has a receipt, and is parked all the same.
	case st.Entry.Match(st.Rules, e) == decide.Recorded && (h == nil || h.Reason != grants.Conflict || !st.Entry.AwaitsOrder()):
		r.settled(st.Entry)
	case h != nil && h.Dismissed:
		return r, dismissed(http.StatusConflict)
	case h != nil && h.Reason == grants.Conflict:
		return r, problemf(http.StatusConflict, string(grants.Conflict), "%s; the event is parked for an operator", h.Detail)
	case h != nil:
		r.parked(h)
	case st.Message != nil && st.Message.AuthorUID == e.UID:
		r.counted(st.Message)
	}
	return r, nil
}

// eventSchema only documents. Package grants is what reads events.
func eventSchema() *huma.Schema {
	text := func(doc string) *huma.Schema { return &huma.Schema{Type: huma.TypeString, Description: doc} }
	number := func(doc string) *huma.Schema {
		return &huma.Schema{Type: huma.TypeInteger, Format: "int64", Description: doc}
	}
	item, quantity := number("For one item, in place of items."), number("From 1 to 1,000,000. The default is 1.")
	sku := text("In place of item_id: one of the skus of an item in the catalog.")
	line := &huma.Schema{
		Type:       huma.TypeObject,
		Properties: map[string]*huma.Schema{"item_id": number("A line needs this or sku."), "sku": sku, "quantity": quantity},
	}
	return &huma.Schema{
		Type: huma.TypeObject, Required: []string{"type"}, AdditionalProperties: true,
		Properties: map[string]*huma.Schema{
			"type":        text("purchase, registration, like, refund, refund_reversal, campaign, or a source of the catalog."),
			"uid":         text("The user. A like has author_uid instead, and a refund or a reversal may leave it out."),
			"order_id":    text("Of a purchase, a refund or a reversal."),
			"refund_id":   text("Tells an order's refunds apart. A refund of some items needs one, and its reversal repeats it."),
			"valid_until": {Type: huma.TypeString, Format: "date-time", Description: "Ends the consumables that the event gives."},
			"id":          text("Of an event whose source the catalog declares."),
			"item_id":     item,
			"sku":         sku,
			"quantity":    quantity,
			"items":       {Type: huma.TypeArray, Items: line, MaxItems: new(grants.MaxLines)},
			"deliver_at":  {Type: huma.TypeString, Format: "date-time", Description: "Holds the items back until then."},
			"name":        text("The name that a registration wishes for."),
			"campaign":    text("The name of a campaign."),
			"source":      text("The declared source that a refund or a reversal reaches."),
			"message_id":  text("Of a like."),
			"author_uid":  text("Of a like."),
			"liker_uid":   text("Of a like, unless it has like_count."),
			"like_count":  number("Of a like, unless it has liker_uid."),
		},
	}
}
