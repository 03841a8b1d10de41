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
	Outcome    grants.Outcome `json:"outcome" enum:"granted,refused,revoked,partly_revoked,reinstated,counted,parked,pending" doc:"Where the order stands now. After a reversal that is granted again; reinstated means that the order itself has yet to come."`
	Revision   int32          `json:"revision,omitempty" doc:"Rises with each change to the order, as in its results."`
	Reason     grants.Reason  `json:"reason,omitempty" doc:"Why it was refused or parked."`
	ItemID     int64          `json:"item_id,omitempty" doc:"The item that caused a refusal."`
	Detail     string         `json:"detail,omitempty" doc:"A sentence that says why it was refused or parked, or why an optional entry was left out."`
	Items      []ReceiptItem  `json:"items" nullable:"false" doc:"What was granted, refused or taken back."`
	Refunds    []Refund       `json:"refunds,omitempty" nullable:"false" doc:"The order's refunds and revocations, the oldest first."`
	Parked     *Holdup        `json:"parked,omitempty" nullable:"false" doc:"When a settled receipt is read: the oldest further event for it that is parked, such as a reversal."`
	Likes      *int64         `json:"likes,omitempty" nullable:"false" doc:"With counted: the message's likes so far."`
	SettledAt  time.Time      `json:"settled_at,omitzero" required:"false"`
	RefundedAt time.Time      `json:"refunded_at,omitzero" required:"false"`
	Address    string         `json:"receipt" doc:"The path at which to read this again."`
}

type ReceiptItem struct {
	ItemID   int64  `json:"item_id"`
	SKU      string `json:"sku,omitempty" doc:"With item_id 0: a refused order's SKU that no item had."`
	Quantity int64  `json:"quantity"`
	Spent    *int64 `json:"spent,omitempty" nullable:"false" doc:"With revoked and partly_revoked: what stands refunded but could not be taken back."`
	Granted  int64  `json:"granted,omitempty" doc:"With partly_revoked: what the order gave."`
}

type Refund struct {
	RefundID   string  `json:"refund_id,omitempty"`
	Items      []Units `json:"items,omitempty" nullable:"false" doc:"Absent if it covers the whole order."`
	ByOperator bool    `json:"by_operator,omitempty"`
	Undone     bool    `json:"undone,omitempty" doc:"A reversal or an operator has undone it."`
}

type Holdup struct {
	Reason grants.Reason `json:"reason"`
	Detail string        `json:"detail"`
}

func receiptPath(source, id string) string { return "/v1/receipts/" + source + "/" + escape(id) }

func pendingReceipt(source, id, uid string) Receipt {
	return Receipt{Source: source, BusinessID: id, UID: uid, Outcome: pending, Items: []ReceiptItem{}, Address: receiptPath(source, id)}
}

func (r *Receipt) settled(e *decide.Entry) {
	r.UID, r.Outcome, r.Revision, r.Reason, r.ItemID, r.Detail = e.UID, e.Outcome(), e.Revision, e.Reason, e.RefusedItem(), e.Detail
	if grants.IsPseudonym(r.UID) {
		r.UID = ""
	}
	r.SettledAt, r.RefundedAt = e.SettledAt().UTC(), e.RefundedAt.UTC()
	for _, line := range rowless(e) {
		r.Items = append(r.Items, ReceiptItem{ItemID: line.ItemID, SKU: line.SKU, Quantity: line.Quantity})
	}
	for _, row := range e.Rows() {
		item := ReceiptItem{ItemID: row.ItemID, Quantity: row.Quantity}
		if r.Outcome.TakesBack() {
			item.Quantity, item.Spent = row.Refunded-row.Shortfall(), new(row.Shortfall())
		}
		if e.Partly {
			item.Granted = row.Quantity
		}
		r.Items = append(r.Items, item)
	}
	for _, refund := range e.Refunds() {
		r.Refunds = append(r.Refunds, Refund{refund.RefundID, unitsOf(refund.Items), refund.Act == decide.Revocation, !refund.Stands()})
	}
}

// rowless are the items of an entry that gave none: those that it was refused, or that support took.
func rowless(e *decide.Entry) (lines grants.Lines) {
	if e.Outcome() == grants.Refused {
		return e.Asked.ByItem()
	}
	for _, l := range e.Lines {
		if l.Purpose == decide.ForTake {
			lines = append(lines, grants.Line{ItemID: l.ItemID, Quantity: l.Quantity})
		}
	}
	return grants.Sum(lines)
}

func (r *Receipt) counted(m *decide.Message) {
	r.UID, r.Outcome, r.Likes = m.AuthorUID, grants.Counted, new(max(m.Likers, m.LikeCount))
}

func (r *Receipt) parked(h *report.Holdup) {
	r.Outcome, r.Reason, r.Detail = grants.Parked, h.Reason, h.Detail
}

type receiptInput struct {
	Source string `path:"source" doc:"purchase, registration, like, campaign, exchange, adjustment, or a source of the catalog."`
	ID     ID     `path:"business_id" doc:"The order id, uid, message id, <campaign>:<uid>, <token name>:<Idempotency-Key>, <ticket>:<uid> or event id, percent-encoded."`
}

func (in *receiptInput) check() error {
	if in.Source == grants.TypeCampaign {
		name, uid, _ := strings.Cut(in.ID.text, ":")
		return cmp.Or(grants.CheckName("the campaign of <campaign>:<uid>", name), grants.CheckID("the uid of <campaign>:<uid>", uid))
	}
	for at := range in.ID.text { // A ticket and a uid may both have colons, and be too long for one id.
		if in.Source == grants.TypeAdjustment && in.ID.text[at] == ':' && grants.CheckOrderID("", in.ID.text[:at]) == nil && grants.CheckID("", in.ID.text[at+1:]) == nil {
			return nil
		}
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
		if r.settled(st.Entry); st.Holdup != nil && !st.Holdup.Dismissed {
			r.Parked = &Holdup{st.Holdup.Reason, st.Holdup.Detail}
		}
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
