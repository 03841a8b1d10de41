package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/report"
)

// pending is no outcome yet: the stream has the event, and a worker will settle it.
const pending grants.Outcome = "pending"

type Receipt struct {
	Source     string         `json:"source"`
	BusinessID string         `json:"business_id"`
	UID        string         `json:"uid,omitempty"`
	Outcome    grants.Outcome `json:"outcome" enum:"granted,refused,revoked,counted,parked,pending"`
	Reason     grants.Reason  `json:"reason,omitempty" doc:"Why it was refused or parked."`
	Detail     string         `json:"detail,omitempty" doc:"A sentence that says why it is parked."`
	Items      []ReceiptItem  `json:"items" nullable:"false" doc:"What was granted, refused or taken back."`
	Likes      *int64         `json:"likes,omitempty" nullable:"false" doc:"With counted: the message's likes so far."`
	SettledAt  time.Time      `json:"settled_at,omitzero" required:"false"`
	RefundedAt time.Time      `json:"refunded_at,omitzero" required:"false"`
	Address    string         `json:"receipt" doc:"The path at which to read this again."`
}

type ReceiptItem struct {
	ItemID   int64  `json:"item_id"`
	SKU      string `json:"sku,omitempty" doc:"With item_id 0: a refused order's SKU that no item had."`
	Quantity int64  `json:"quantity"`
	Spent    *int64 `json:"spent,omitempty" nullable:"false" doc:"With revoked: what the user had spent, and so keeps."`
}

func pendingReceipt(source, id, uid string) Receipt {
	return Receipt{
		Source: source, BusinessID: id, UID: uid, Outcome: pending, Items: []ReceiptItem{},
		Address: "/v1/receipts/" + source + "/" + escape(id),
	}
}

func (r *Receipt) settled(e *decide.Entry) {
	r.UID, r.Outcome, r.Reason = e.UID, e.Outcome(), e.Reason
	r.SettledAt, r.RefundedAt = e.SettledAt().UTC(), e.RefundedAt.UTC()
	if r.Outcome == grants.Refused {
		for _, line := range e.Asked.ByItem() {
			r.Items = append(r.Items, ReceiptItem{ItemID: line.ItemID, SKU: line.SKU, Quantity: line.Quantity})
		}
	}
	for _, row := range e.Rows() {
		item := ReceiptItem{ItemID: row.ItemID, Quantity: row.Quantity}
		if r.Outcome == grants.Revoked {
			item.Quantity, item.Spent = row.Revoked, new(row.Spent())
		}
		r.Items = append(r.Items, item)
	}
}

func (r *Receipt) counted(m *decide.Message) {
	r.UID, r.Outcome, r.Likes = m.AuthorUID, grants.Counted, new(max(m.Likers, m.LikeCount))
}

func (r *Receipt) parked(h *report.Holdup) {
	r.Outcome, r.Reason, r.Detail = grants.Parked, h.Reason, h.Detail
}

type receiptInput struct {
	Source string `path:"source" doc:"purchase, registration, like, campaign, or a source of the catalog."`
	ID     ID     `path:"business_id" doc:"The order id, uid, message id, <campaign>:<uid> or event id, percent-encoded."`
}

func (in *receiptInput) check() error {
	if in.Source == grants.TypeCampaign {
		name, uid, _ := strings.Cut(in.ID.text, ":")
		return cmp.Or(grants.CheckName("the campaign of <campaign>:<uid>", name), grants.CheckID("the uid of <campaign>:<uid>", uid))
	}
	return cmp.Or(grants.CheckName("source", in.Source), grants.CheckOrderID("business_id", in.ID.text))
}

func (s *server) receipt(ctx context.Context, in *receiptInput) (*reply[Receipt], error) {
	if err := in.check(); err != nil {
		return nil, invalid(err)
	}
	st, err := report.BoundaryStanding(ctx, s.Store, in.Source, in.ID.text)
	r := pendingReceipt(in.Source, in.ID.text, "")
	switch {
	case err != nil:
		return nil, err
	case st.Entry != nil:
		r.settled(st.Entry)
	case st.Message != nil:
		r.counted(st.Message)
	case st.Holdup == nil:
		return nil, problemf(http.StatusNotFound, "no_receipt",
			"nothing is known of %s %s; its event was never sent, or is still in the stream", in.Source, grants.Quote(in.ID.text))
	case st.Holdup.Dismissed:
		return nil, dismissed(http.StatusNotFound)
	default:
		r.parked(st.Holdup)
	}
	return &reply[Receipt]{r}, nil
}

func dismissed(status int) *Problem {
	return problemf(status, "dismissed", "an operator discarded or corrected this event, so it will not be settled")
}
