package publisher

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/files/eventfile"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

// kind is how an exported event stands to the receipts.
type kind string

const (
	matching  kind = "matching"
	missing   kind = "missing"
	different kind = "different"
	refused   kind = "refused"
	refunded  kind = "refunded"
	// These two have no effect, and are as someone meant them to be.
	scheduled kind = "scheduled"
	dismissed kind = "dismissed"
)

var kinds = []kind{matching, missing, different, refused, refunded, scheduled, dismissed}

type finding struct {
	Kind       kind   `json:"kind"`
	Row        int    `json:"row"`
	Type       string `json:"type"`
	BusinessID string `json:"business_id"`
	RefundID   string `json:"refund_id,omitempty"`
	UID        string `json:"uid,omitempty"`
	// Reason is why the event was refused, or is parked.
	Reason grants.Reason `json:"reason,omitempty"`
	Parked bool          `json:"parked"`
	Detail string        `json:"detail,omitempty"`
}

func (f finding) String() string {
	text := f.Type + " " + grants.Quote(f.BusinessID)
	if f.RefundID != "" {
		text += " with refund_id " + grants.Quote(f.RefundID)
	}
	if f.UID != "" && f.UID != f.BusinessID {
		text += " for user " + grants.Quote(f.UID)
	}
	if f.Parked {
		text += ": parked (" + string(f.Reason) + ")"
	} else if f.Reason != "" {
		text += ": " + string(f.Reason)
	}
	if f.Detail != "" {
		text += ": " + f.Detail
	}
	return text
}

type comparison struct {
	store *store.Store
	rules *catalog.Rules
	// likes decides likes again, to tell which were counted.
	likes *store.Preview
	// amendments are the refunds and reversals that the export knows of, by their order.
	amendments map[boundary][]amendment
	marked     markedOrders
}

type amendment struct{ typ, refundID string }

// compare reports a finding for each of the set's events, in order.
func compare(ctx context.Context, env *cli.Env, s *store.Store, set *eventfile.Set, found func(eventfile.RawEvent, finding)) error {
	rules, err := s.Rules(ctx)
	if err != nil {
		return err
	}
	c := comparison{store: s, rules: rules, likes: s.NewPreview(0), amendments: map[boundary][]amendment{}}
	if c.marked, err = report.MarkedOrders(ctx, s); err != nil {
		return err
	}
	for raw := range set.All() {
		if grants.Amends(raw.Type) {
			e := raw.Event()
			c.amendments[boundaryOf(&e)] = append(c.amendments[boundaryOf(&e)], amendment{e.Type, e.RefundID})
		}
	}
	var compared atomic.Int64
	defer showProgress(env, "Compared", set.Len(), compared.Load)()
	return inBatches(ctx, feedOf(set), func(ctx context.Context, batch []grants.Event) error {
		findings, err := c.batch(ctx, batch)
		for i, f := range findings {
			raw := set.At(int(compared.Load()) + i)
			f.Row = raw.Row
			found(raw, f)
		}
		compared.Add(int64(len(batch)))
		return err
	})
}

func (c *comparison) batch(ctx context.Context, events []grants.Event) ([]finding, error) {
	receipts, err := report.EventReceipts(ctx, c.store, events)
	if err != nil {
		return nil, err
	}
	findings := make([]finding, len(events))
	for i := range events {
		findings[i] = c.judge(&events[i], receipts[i])
	}
	if err := c.explainMissing(ctx, events, findings); err != nil {
		return nil, err
	}
	return findings, c.findCounted(ctx, events, findings)
}

func (c *comparison) judge(e *grants.Event, r *decide.Entry) finding {
	f := finding{Kind: matching, Type: e.Type, BusinessID: e.BusinessID(), RefundID: e.RefundID, UID: e.UID}
	switch match, twin := r.Match(c.rules, e), c.marked.grantedTwin(c.rules, e); {
	case twin != "":
		f.Kind, f.Detail = different, twin
	case match == decide.OtherUser:
		f.Kind, f.Detail = different, "the receipt is for user "+grants.Quote(r.UID)
	case match == decide.Unsettled:
		if f.Kind = missing; r != nil && r.AwaitsOrder() && !e.Amends() {
			f.Detail = "only its refund has come"
		}
	case e.Type == grants.TypeRefund:
		f.Kind, f.Detail = c.judgeRefund(e, r.Refunds().Find(e.RefundID), match)
	case e.Type == grants.TypeReversal:
	case match == decide.OtherItems:
		f.Kind, f.Detail = different, fmt.Sprintf("the file has %s, and the receipt %s", grants.Sum(e.Items).Words(), r.Asked.Words())
	default:
		c.judgeOrder(e, r, &f)
	}
	return f
}

// judgeRefund is for a refund that has been settled. r is nil if that was before refunds had ids, and it has none yet.
func (c *comparison) judgeRefund(e *grants.Event, r *decide.Refund, match decide.Match) (_ kind, detail string) {
	switch {
	case r == nil:
	case match == decide.OtherItems:
		return different, fmt.Sprintf("the file has %s, and the receipt %s", decide.PartWords(e.Items), decide.PartWords(r.Items))
	case !r.ReinstatedAt.IsZero():
		return dismissed, "an operator has reinstated the order"
	case r.Reversed && !c.knows(e, grants.TypeReversal, r):
		return different, "it was reversed, and the file has no such reversal"
	}
	return matching, ""
}

// judgeOrder is for an order that has been settled with the same user and items.
func (c *comparison) judgeOrder(e *grants.Event, r *decide.Entry, f *finding) {
	if r.Outcome() == grants.Refused && !r.Refunded() {
		f.Kind, f.Reason = refused, r.Reason
		return
	}
	for _, refund := range r.Refunds() {
		if refund.Stands() && !c.knows(e, grants.TypeRefund, refund) {
			if f.Kind = refunded; refund.RefundID != "" {
				f.Detail = fmt.Sprintf("refund %s covers %s", grants.Quote(refund.RefundID), decide.PartWords(refund.Items))
			}
			return
		}
	}
}

// knows reports whether the export has a refund of the event's order, or its reversal. Any
// id will do for a revocation, for a refund from before refunds had ids, and for an erased user's.
func (c *comparison) knows(e *grants.Event, typ string, r *decide.Refund) bool {
	return slices.ContainsFunc(c.amendments[boundaryOf(e)], func(a amendment) bool {
		return a.typ == typ && (a.refundID == r.RefundID || r.Act != decide.UpstreamRefund || grants.IsPseudonym(r.RefundID))
	})
}

// pick returns the events whose findings pass a test, and those findings.
func pick(events []grants.Event, findings []finding, test func(*finding) bool) (picked []grants.Event, theirs []*finding) {
	for i := range findings {
		if test(&findings[i]) {
			picked, theirs = append(picked, events[i]), append(theirs, &findings[i])
		}
	}
	return picked, theirs
}

// explainMissing says which of the missing events are parked, scheduled or dismissed.
func (c *comparison) explainMissing(ctx context.Context, events []grants.Event, findings []finding) error {
	absent, theirs := pick(events, findings, func(f *finding) bool { return f.Kind == missing })
	if len(absent) == 0 {
		return nil
	}
	holdups, err := report.Holdups(ctx, c.store, absent)
	for i, h := range holdups {
		f := theirs[i]
		if h.Dismissed {
			f.Kind, f.Detail = dismissed, "a person discarded or corrected it"
			continue
		}
		if f.Parked, f.Reason, f.Detail = true, h.Reason, h.Detail; h.Reason == grants.Scheduled {
			f.Kind = scheduled
		}
	}
	return err
}

// findCounted finds the likes that only seem to be missing, since one under the threshold has no receipt.
func (c *comparison) findCounted(ctx context.Context, events []grants.Event, findings []finding) error {
	likes, theirs := pick(events, findings, func(f *finding) bool { return f.Kind == missing && !f.Parked && f.Type == grants.TypeLike })
	if len(likes) == 0 {
		return nil
	}
	verdicts, err := c.likes.Decide(ctx, likes)
	for i, v := range verdicts {
		if v.Outcome == grants.Duplicate {
			theirs[i].Kind = matching
		} else if v.Reason == grants.Conflict {
			theirs[i].Kind, theirs[i].Detail = different, v.Detail
		}
	}
	return err
}
