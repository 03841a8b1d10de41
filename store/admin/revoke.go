package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
	"github.com/grantworker/grantworker/store/report"
)

// Revocation asks to take back one order, or a whole campaign.
type Revocation struct {
	// Source is that of the order. Empty means purchase.
	Source   string
	OrderID  string
	Campaign string
	// By must have a Note, unless this is a preview.
	By action.Operator
	// Preview changes nothing, and needs only a role that can read.
	Preview bool
	// Progress, if set, is called after each transaction.
	Progress func(RevokeReport)
}

// RevokeReport says what a revocation did, or would do.
type RevokeReport struct {
	Preview bool `json:"preview"`
	// Revoked counts the grants taken back now, and Earlier those taken back before.
	Revoked int64 `json:"revoked"`
	Earlier int64 `json:"already_revoked"`
	// Refused counts the receipts that never gave anything.
	Refused int64 `json:"refused"`
	// Cancelled counts the parked events, such as scheduled ones, that are refused.
	Cancelled int64 `json:"cancelled"`
	// Items has the quantities taken back, and what users had spent and so keep.
	Items []grants.ResultItem `json:"items"`
}

// Empty reports whether nothing at all is known of what was to be revoked.
func (r RevokeReport) Empty() bool { return r.Revoked+r.Earlier+r.Refused+r.Cancelled == 0 }

// Revoke takes back what is unspent, by settling refunds in short transactions.
// After an error the report says how far it got, and calling again goes on.
//
// An order that is neither settled nor parked is a [store.NotFoundError]. A campaign is
// closed even if nothing is known of it, since its events may all be queued.
func Revoke(ctx context.Context, s *store.Store, r Revocation) (RevokeReport, error) {
	job := revoker{Revocation: r, store: s, report: RevokeReport{Preview: r.Preview}}
	err := r.Validate()
	switch {
	case err != nil:
	case r.Campaign != "":
		err = job.campaign(ctx)
	default:
		err = job.order(ctx)
	}
	return job.report, err
}

// Validate reports, as a [store.RequestError], what is missing or wrong.
func (r Revocation) Validate() error {
	var err error
	switch {
	case (r.OrderID == "") == (r.Campaign == ""), r.Campaign != "" && r.Source != "":
		return store.RequestError("name either an order or a campaign")
	case r.Campaign != "":
		err = grants.CheckName("campaign", r.Campaign)
	default:
		err = (&grants.Event{Type: grants.TypeRefund, Source: r.Source, ID: r.OrderID}).Validate()
	}
	switch {
	case err != nil:
		return store.RequestError(err.Error())
	case r.Preview:
		return nil
	case strings.TrimSpace(r.By.Note) == "":
		return store.RequestError("a revocation needs a reason, for the record")
	}
	return r.By.Check()
}

type revoker struct {
	Revocation
	store  *store.Store
	report RevokeReport
}

// selfReleasing are the reasons of the parked events that would still be granted.
var selfReleasing = []grants.Reason{grants.Scheduled, grants.Paused, grants.UnknownItem, grants.UnknownType, grants.Ambiguous, grants.Failed}

func refundOf(source, id, uid string) grants.Event {
	return grants.Event{Type: grants.TypeRefund, Source: source, ID: id, UID: uid, ByOperator: true}
}

func (r *revoker) order(ctx context.Context) error {
	name := cmp.Or(r.Source, grants.TypePurchase)
	parked := report.ParkedFilter{Type: name, BusinessID: r.OrderID, Reasons: selfReleasing}
	receipt, err := r.findOrder(ctx, name)
	if err != nil {
		return err
	}
	refund := refundOf(name, r.OrderID, "")
	if receipt == nil {
		if refund.UID, err = r.claimant(ctx, parked); err != nil {
			return err
		}
	} else if refund.UID = receipt.UID; !r.standing(receipt.Outcome(), receipt.Refunded()) {
		return nil
	}
	record := func(t *pg.Tx, done store.Settled) error {
		if done.Verdicts[0].Outcome != grants.Waiting {
			action.Queue(t, r.By, action.Record{Verb: "revoke", Source: name, BusinessID: r.OrderID, UID: refund.UID,
				Summary: fmt.Sprintf("asked to revoke %s %s", name, grants.Quote(r.OrderID))})
		}
		return nil
	}
	if err := r.refund(ctx, []grants.Event{refund}, record); err != nil || receipt != nil {
		return err
	}
	return r.cancel(ctx, parked)
}

func (r *revoker) findOrder(ctx context.Context, name string) (*decide.Entry, error) {
	rules, err := r.store.Rules(ctx)
	if err != nil {
		return nil, err
	}
	source := rules.Source(name)
	if source == nil {
		return nil, unknownSource(rules, name)
	}
	order := grants.Boundary{Source: source.Number, BusinessID: r.OrderID}
	entries, err := report.Receipts(ctx, r.store, []grants.Boundary{order})
	return entries[order], err
}

// claimant returns the user of an order that is parked and has no receipt.
func (r *revoker) claimant(ctx context.Context, parked report.ParkedFilter) (string, error) {
	page, err := report.ListParked(ctx, r.store, parked, 0, report.MaxParkedPage)
	if err != nil {
		return "", err
	}
	order := parked.Type + " " + grants.Quote(r.OrderID)
	if len(page.Events) == 0 {
		return "", store.NotFoundError(order + " is neither settled nor waiting to be, so nothing was revoked; " +
			"check the id with `grantworker explain`, or send a refund event to block an order that is still to come")
	}
	uid := page.Events[0].UID
	for _, p := range page.Events {
		if p.UID != uid {
			return "", store.RequestErrorf("users %s and %s both claim %s; discard the wrong parked event first", grants.Quote(uid), grants.Quote(p.UID), order)
		}
	}
	return uid, nil
}

// standing reports whether a receipt has anything to revoke, and counts it if not.
func (r *revoker) standing(outcome grants.Outcome, refunded bool) bool {
	switch {
	case refunded:
		r.report.Earlier++
	case outcome != grants.Granted:
		r.report.Refused++
	default:
		return true
	}
	return false
}

// refund settles or previews the events, and waits for those whose key is busy.
func (r *revoker) refund(ctx context.Context, events []grants.Event, after func(*pg.Tx, store.Settled) error) error {
	settle := func(ctx context.Context, events []grants.Event) ([]grants.Verdict, error) {
		done, err := r.store.SettleBatch(ctx, store.Batch{Batch: decide.Batch{Events: events}, After: after})
		return done.Verdicts, err
	}
	if r.Preview {
		settle = r.store.NewPreview(len(events)).Decide
	}
	for delays := store.BusyDelays(); len(events) > 0; {
		verdicts, err := settle(ctx, events)
		if err != nil {
			return err
		}
		var busy []grants.Event
		for i, v := range verdicts {
			switch v.Outcome {
			case grants.Waiting:
				busy = append(busy, events[i])
			case grants.Revoked:
				r.report.add(v)
			case grants.Duplicate:
				r.report.Earlier++
			default:
				return fmt.Errorf("the refund of %s was %s: %s", grants.Quote(events[i].ID), v.Outcome, v.Detail)
			}
		}
		if events = busy; len(busy) > 0 && !delays.Wait(ctx) {
			return ctx.Err()
		}
	}
	return nil
}

func (r *RevokeReport) add(v grants.Verdict) {
	if len(v.Items) > 0 {
		r.Revoked++
	}
	for i, line := range v.Items {
		at, found := slices.BinarySearchFunc(r.Items, line.ItemID, func(item grants.ResultItem, id int64) int { return cmp.Compare(item.ItemID, id) })
		if !found {
			r.Items = slices.Insert(r.Items, at, grants.ResultItem{ItemID: line.ItemID})
		}
		r.Items[at].Quantity += line.Quantity
		r.Items[at].Spent += v.Spent[i]
	}
}

// cancel releases parked events so that they are refused now, with or without workers.
func (r *revoker) cancel(ctx context.Context, parked report.ParkedFilter) error {
	// Counted beforehand, since a worker may release some of them first.
	counts, err := report.CountParked(ctx, r.store, parked)
	if err == nil && !r.Preview {
		_, err = releaseSelected(ctx, r.store, parked, nil)
	}
	if err != nil {
		return err
	}
	for _, c := range counts {
		r.report.Cancelled += c.Events
	}
	return nil
}
