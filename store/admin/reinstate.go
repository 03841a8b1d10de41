package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
	"github.com/grantworker/grantworker/store/report"
)

// Reinstatement asks to undo the refunds and revocations of orders, and to decide refused ones again.
type Reinstatement struct {
	// Source is that of the orders. Empty means purchase, or with Refusals any source.
	Source   string
	OrderIDs []string
	// Refusals selects orders in place of OrderIDs. Those of which anything stands refunded are passed over.
	Refusals report.Refusals
	// By must have a Note, unless this is a preview.
	By action.Operator
	// Preview changes nothing, and needs only a role that can read.
	Preview bool
	// Ceiling, if set, is the most units that may move. With more, nothing changes.
	Ceiling *int64
	// Progress, if set, is called after each transaction with how many orders have been decided.
	Progress func(orders int64)
}

// ReinstateReport says what a reinstatement did, or would do.
type ReinstateReport struct {
	Preview bool `json:"preview"`
	// Granted counts the refused orders that are granted now, and Reinstated those that got their units back.
	Granted    int64 `json:"granted"`
	Reinstated int64 `json:"reinstated"`
	// Unchanged counts the orders that had nothing to undo.
	Unchanged int64 `json:"unchanged"`
	// Refunded and Blocked count those that were passed over.
	Refunded int64 `json:"refunded"`
	Blocked  int64 `json:"blocked"`
	// Items are all that users got.
	Items  grants.Lines      `json:"items"`
	Orders []ReinstatedOrder `json:"orders"`
}

// ReinstatedOrder is what became of one order.
type ReinstatedOrder struct {
	Source  string `json:"source"`
	OrderID string `json:"order_id"`
	UID     string `json:"uid,omitempty"`
	// Outcome is granted, reinstated, duplicate if there was nothing to undo, or empty if
	// the order was passed over for a Reason.
	Outcome grants.Outcome `json:"outcome,omitempty"`
	Reason  grants.Reason  `json:"reason,omitempty"`
	// Detail says why the order was passed over, or why some of it was left out.
	Detail string `json:"detail,omitempty"`
	// Undone counts the refunds and revocations that stood.
	Undone int          `json:"refunds_undone,omitzero"`
	Items  grants.Lines `json:"items,omitempty"`
}

// Validate reports, as a [store.RequestError], what is missing or wrong.
func (r Reinstatement) Validate() error {
	var err error
	switch bulk := r.Refusals != (report.Refusals{}); {
	case bulk == (len(r.OrderIDs) > 0):
		return store.RequestError("name either orders, or the catalog version that refused them")
	case slices.Contains([]string{grants.TypeRegistration, grants.TypeLike, grants.TypeExchange, grants.TypeAdjustment}, r.Source):
		return store.RequestErrorf("nothing of the source %s can be reinstated; use `grantworker give`", r.Source)
	case len(r.OrderIDs) != 1 && r.Ceiling != nil:
		return errBulkUnderCeiling
	case bulk:
		err = r.Refusals.Validate()
	}
	for _, id := range r.OrderIDs {
		err = cmp.Or(err, (&grants.Event{Type: grants.TypeReversal, Source: r.Source, ID: id, ByOperator: true}).Validate())
	}
	return checkRequest(err, r.By, r.Preview)
}

// Reinstate goes through the orders in short transactions. One that a limit or a pause still denies is
// left as it is, and is in the report. After an error the report says how far it got, and calling again goes on.
//
// If a named order has no receipt, that is a [store.NotFoundError] and no order is changed.
func Reinstate(ctx context.Context, s *store.Store, r Reinstatement) (ReinstateReport, error) {
	done := ReinstateReport{Preview: r.Preview}
	orders, err := r.orders(ctx, s)
	if err != nil {
		return done, err
	}
	job := newSettler(s, r.By, r.Preview, r.Ceiling)
	for chunk := range slices.Chunk(orders, chunkEvents) {
		if err := r.settle(ctx, job, chunk, &done); err != nil {
			return done, err
		}
		if r.Progress != nil {
			r.Progress(int64(len(done.Orders)))
		}
	}
	return done, nil
}

func (r Reinstatement) orders(ctx context.Context, s *store.Store) (orders []grants.Boundary, err error) {
	if err := r.Validate(); err != nil {
		return nil, err
	}
	rules, err := s.Rules(ctx)
	if err != nil {
		return nil, err
	}
	source := rules.Source(cmp.Or(r.Source, grants.TypePurchase))
	switch {
	case source == nil:
		return nil, unknownSource(rules, r.Source)
	case len(r.OrderIDs) == 0:
		orders, err = report.Refused(ctx, s, r.Refusals)
		return slices.DeleteFunc(orders, func(b grants.Boundary) bool { return r.Source != "" && b.Source != source.Number }), err
	}
	entries, err := findOrders(ctx, s, source.Name, r.OrderIDs...)
	if err != nil {
		return nil, err
	}
	for i, entry := range entries {
		if entry == nil {
			err = errors.Join(err, store.NotFoundError(fmt.Sprintf("%s %s has no receipt, so nothing was reinstated; check the id with `grantworker explain`",
				source.Name, grants.Quote(r.OrderIDs[i]))))
		} else if !slices.Contains(orders, entry.Boundary) {
			orders = append(orders, entry.Boundary)
		}
	}
	return orders, err
}

func (r Reinstatement) settle(ctx context.Context, job settler, orders []grants.Boundary, done *ReinstateReport) error {
	before, err := report.Receipts(ctx, job.store, orders)
	if err != nil {
		return err
	}
	rules := job.store.KnownRules()
	events := pg.Column(orders, func(b grants.Boundary) grants.Event {
		return grants.Event{Type: grants.TypeReversal, Source: rules.SourceName(b.Source), ID: b.BusinessID, ByOperator: true, KeepsRefunds: len(r.OrderIDs) == 0}
	})
	verdicts, err := job.settle(ctx, events, func(e *grants.Event) action.Record {
		summary := "asked to reinstate " + orderWords(e)
		// The receipt forgets its refusal, so the record keeps it.
		if was := before[rules.Boundary(e)]; was != nil && was.Reason != "" {
			summary += fmt.Sprintf(", which was refused under catalog version %d (%s)", was.CatalogVersion, cmp.Or(was.Detail, string(was.Reason)))
		}
		return action.Record{Verb: "reinstate", Summary: summary}
	})
	for i, v := range verdicts {
		if v.Outcome != grants.Waiting {
			done.add(&events[i], cmp.Or(before[orders[i]], new(decide.Entry)), v)
		}
	}
	return err
}

func (r *ReinstateReport) add(e *grants.Event, before *decide.Entry, v grants.Verdict) {
	o := ReinstatedOrder{Source: e.Source, OrderID: e.ID, UID: before.UID, Outcome: v.Outcome, Reason: v.Reason, Detail: v.Detail, Items: v.Items}
	switch {
	case v.Outcome == grants.Granted:
		r.Granted++
	case v.Outcome == grants.Reinstated:
		r.Reinstated++
	case v.Outcome == grants.Duplicate:
		r.Unchanged++
	case v.Reason == grants.Refunded:
		r.Refunded, o.Outcome = r.Refunded+1, ""
	default:
		r.Blocked, o.Outcome = r.Blocked+1, ""
	}
	if v.Outcome.Settles() {
		o.Undone = len(slices.DeleteFunc(slices.Clone(before.Refunds()), func(r *decide.Refund) bool { return !r.Stands() }))
	}
	r.Items, r.Orders = grants.Sum(append(r.Items, v.Items...)), append(r.Orders, o)
}
