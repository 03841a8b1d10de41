package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
	"github.com/grantworker/grantworker/store/report"
)

// Revocation asks to take back one order, a whole campaign, or one user's grant of a campaign.
type Revocation struct {
	// Source is that of the order. Empty means purchase.
	Source   string
	OrderID  string
	Campaign string
	// UID narrows a campaign to one user, and leaves it open.
	UID string
	// By must have a Note, unless this is a preview.
	By action.Operator
	// Preview changes nothing, and needs only a role that can read.
	Preview bool
	// Ceiling, if set, is the most units that may move. With more, nothing changes.
	Ceiling *int64
	// Progress, if set, is called after each transaction of a whole campaign.
	Progress func(RevokeReport)
}

// RevokeReport says what a revocation did, or would do.
type RevokeReport struct {
	Preview bool `json:"preview"`
	// Revoked counts the grants taken back now, and Earlier those revoked before.
	Revoked int64 `json:"revoked"`
	Earlier int64 `json:"already_revoked"`
	// Refunded counts the orders that stood wholly refunded. No reversal brings them back now.
	Refunded int64 `json:"already_refunded"`
	// Refused counts the receipts that never gave anything.
	Refused int64 `json:"refused"`
	// Cancelled counts the parked events, such as scheduled ones, that are refused.
	Cancelled int64 `json:"cancelled"`
	// Items has the quantities taken back, and what users had spent and so keep.
	Items []grants.ResultItem `json:"items"`
	// FromOthers is the part of Items that the user's other orders gave.
	FromOthers grants.Lines `json:"from_other_orders,omitempty"`
	// Repaid is the price that an exchange returns.
	Repaid grants.Lines `json:"repaid,omitempty"`
}

// Empty reports whether no event of what was to be revoked has come.
func (r RevokeReport) Empty() bool { return r.Revoked+r.Earlier+r.Refunded+r.Refused+r.Cancelled == 0 }

// Revoke takes grants back, by settling refunds in short transactions.
// After an error the report says how far it got, and calling again goes on.
//
// An order that is neither settled nor parked is a [store.NotFoundError]. A campaign, or a
// user's part in it, is revoked even if nothing is known of it, since its events may be queued.
func Revoke(ctx context.Context, s *store.Store, r Revocation) (RevokeReport, error) {
	reports, err := RevokeAll(ctx, s, r)
	if len(reports) == 0 {
		return RevokeReport{Preview: r.Preview}, err
	}
	return reports[0], err
}

// RevokeAll is [Revoke] for several, which are all previews or all real. It finds every order and
// closes every campaign, and then revokes in turn. After an error, the last report is of the
// one that failed. If there is no report, nothing was revoked.
func RevokeAll(ctx context.Context, s *store.Store, all ...Revocation) (reports []RevokeReport, err error) {
	var (
		jobs    []*revoker
		unknown []error
	)
	for _, r := range all {
		job := &revoker{Revocation: r, settler: newSettler(s, r.By, r.Preview, r.Ceiling), report: RevokeReport{Preview: r.Preview}}
		if err = r.Validate(); err == nil && !r.ClosesCampaign() {
			err = job.find(ctx)
		}
		if jobs = append(jobs, job); errors.As(err, new(store.NotFoundError)) {
			unknown = append(unknown, err)
		} else if err != nil {
			return nil, err
		}
	}
	if len(unknown) > 0 {
		return nil, errors.Join(unknown...)
	}
	if err := previewTogether(ctx, jobs); err != nil {
		return nil, err
	}
	if err := closeCampaigns(ctx, s, all); err != nil {
		return nil, err
	}
	for _, job := range jobs {
		run := job.order
		if job.ClosesCampaign() {
			run = job.campaign
		}
		if err := run(ctx); err != nil {
			return append(reports, job.report), err
		}
		reports = append(reports, job.report)
	}
	return reports, nil
}

// ClosesCampaign reports whether the revocation is of a whole campaign.
func (r Revocation) ClosesCampaign() bool { return r.Campaign != "" && r.UID == "" }

// Validate reports, as a [store.RequestError], what is missing or wrong.
func (r Revocation) Validate() error {
	var err error
	switch refund := r.event(); {
	case (r.OrderID == "") == (r.Campaign == ""), r.Campaign != "" && r.Source != "":
		return store.RequestError("name either an order or a campaign")
	case r.UID != "" && r.Campaign == "":
		return store.RequestError("a user goes with a campaign; an order has its own")
	case r.Source == grants.TypeAdjustment:
		return store.RequestError("an adjustment is final; use `grantworker take`")
	case r.ClosesCampaign() && r.Ceiling != nil:
		return errBulkUnderCeiling
	case r.ClosesCampaign():
		err = grants.CheckName("campaign", r.Campaign)
	case r.Campaign != "":
		err = cmp.Or(grants.CheckName("campaign", r.Campaign), grants.CheckID("uid", r.UID))
	default:
		err = refund.Validate()
	}
	return checkRequest(err, r.By, r.Preview)
}

// event is the refund of a single order or of one user's grant.
func (r Revocation) event() grants.Event {
	if r.Campaign != "" {
		grant := grants.Event{Type: grants.TypeCampaign, Campaign: r.Campaign, UID: r.UID}
		return refundOf(grant.Type, grant.BusinessID(), r.UID)
	}
	return refundOf(cmp.Or(r.Source, grants.TypePurchase), r.OrderID, "")
}

type revoker struct {
	Revocation
	settler
	report RevokeReport

	// These are for a single order. Its receipt may be nil, and its verdict is set early in a preview.
	refund  grants.Event
	receipt *decide.Entry
	verdict grants.Verdict
}

// selfReleasing are the reasons of the parked events that would still be granted.
var selfReleasing = []grants.Reason{grants.Scheduled, grants.Paused, grants.UnknownItem, grants.UnknownType, grants.Ambiguous, grants.Failed}

func refundOf(source, id, uid string) grants.Event {
	return grants.Event{Type: grants.TypeRefund, Source: source, ID: id, UID: uid, ByOperator: true}
}

// parked selects the order's own parked events.
func (r *revoker) parked() report.ParkedFilter {
	return report.ParkedFilter{Type: r.refund.Source, BusinessID: r.refund.ID, Reasons: selfReleasing}
}

// find learns whose order it is.
func (r *revoker) find(ctx context.Context) error {
	r.refund = r.event()
	receipts, err := findOrders(ctx, r.store, r.refund.Source, r.refund.ID)
	if err != nil {
		return err
	}
	if r.receipt = receipts[0]; r.receipt != nil {
		r.refund.UID = r.receipt.UID
	} else if r.UID == "" {
		r.refund.UID, err = r.claimant(ctx, r.parked())
	}
	return err
}

// previewTogether decides the orders in one batch, since two of them may reach for the same units.
func previewTogether(ctx context.Context, jobs []*revoker) error {
	orders := slices.DeleteFunc(slices.Clone(jobs), func(r *revoker) bool { return !r.Preview || r.ClosesCampaign() })
	if len(orders) == 0 {
		return nil
	}
	verdicts, err := orders[0].settle(ctx, pg.Column(orders, func(r *revoker) grants.Event { return r.refund }), nil)
	for i, v := range verdicts {
		orders[i].verdict = v
	}
	return err
}

// order records a revocation even if there is nothing to take back. That keeps a reversal, or
// the reinstating of a catalog's refusals, from granting the order later.
func (r *revoker) order(ctx context.Context) error {
	if !r.Preview {
		verdicts, err := r.settle(ctx, []grants.Event{r.refund}, func(e *grants.Event) action.Record {
			return action.Record{Verb: "revoke", Summary: "asked to revoke " + orderWords(e)}
		})
		if r.verdict = verdicts[0]; err != nil {
			return err
		}
	}
	if err := r.report.add(r.verdict); err != nil {
		return err
	}
	switch nothingTaken := r.report.Empty(); {
	case r.receipt == nil:
	case nothingTaken && r.receipt.Refunded():
		r.report.Refunded++
	case nothingTaken && r.receipt.Reason != "":
		r.report.Refused++
	}
	if r.receipt == nil || r.receipt.AwaitsOrder() {
		return r.cancel(ctx, r.parked())
	}
	return nil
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

func (r *RevokeReport) add(v grants.Verdict) error {
	switch {
	case v.Outcome == grants.Parked:
		return store.RequestErrorf("%s cannot be revoked: %s", grants.Quote(v.Boundary.BusinessID), v.Detail)
	case v.Outcome == grants.Duplicate:
		r.Earlier++
	case len(v.Items) > 0:
		r.Revoked++
	}
	r.FromOthers, r.Repaid = grants.Sum(append(r.FromOthers, v.FromOthers...)), grants.Sum(append(r.Repaid, v.Repaid...))
	for i, line := range v.Items {
		at, found := slices.BinarySearchFunc(r.Items, line.ItemID, func(item grants.ResultItem, id int64) int { return cmp.Compare(item.ItemID, id) })
		if !found {
			r.Items = slices.Insert(r.Items, at, grants.ResultItem{ItemID: line.ItemID})
		}
		r.Items[at].Quantity += line.Quantity
		r.Items[at].Spent += v.Spent[i]
	}
	return nil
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
