package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/report"
)

// Adjustment asks to give a user an item, or to take one. It happens once for each ID and user.
type Adjustment struct {
	// ID is the operator's own, such as a ticket's.
	ID, UID          string
	ItemID, Quantity int64
	// Takes takes as many of the units as the user has, whichever orders gave them.
	Takes bool
	// ValidUntil, if set, ends the consumables that are given.
	ValidUntil time.Time
	// By must have a Note, unless this is a preview.
	By action.Operator
	// Preview changes nothing, and needs only a role that can read.
	Preview bool
	// Ceiling, if set, is the most units that may move. With more, nothing changes.
	Ceiling *int64
}

// AdjustReport says what an adjustment did, or would do.
type AdjustReport struct {
	Preview bool `json:"preview"`
	// BusinessID is that of the receipt, under the source adjustment.
	BusinessID string `json:"business_id"`
	// DoneAt is set if the adjustment was made before, so that nothing happens now.
	DoneAt time.Time `json:"already_done_at,omitzero"`
	// Items are given or taken now, and Lacking is what a take did not find.
	Items   grants.Lines `json:"items"`
	Lacking grants.Lines `json:"lacking,omitempty"`
	// LeftOut says why optional entries of a bundle are not among the items.
	LeftOut string `json:"left_out,omitempty"`
	// Stranger means that the user had no name and no items, so their id may be mistyped.
	Stranger bool `json:"stranger,omitzero"`
}

func (a Adjustment) event() grants.Event {
	return grants.Event{
		Type: grants.TypeAdjustment, ByOperator: true, Takes: a.Takes, ID: a.ID, UID: a.UID,
		Items: []grants.Line{{ItemID: a.ItemID, Quantity: a.Quantity}}, ValidUntil: a.ValidUntil.Truncate(time.Microsecond),
	}
}

// Validate reports, as a [store.RequestError], what is missing or wrong.
func (a Adjustment) Validate() error {
	e := a.event()
	return checkRequest(cmp.Or(grants.CheckID("id", a.ID), e.Validate()), a.By, a.Preview)
}

// Adjust gives or takes. If a limit or a pause denies that, or the ID was used for something else,
// the error is a [store.RequestError], also in a preview. A denial does not use the ID up.
func Adjust(ctx context.Context, s *store.Store, a Adjustment) (AdjustReport, error) {
	e := a.event()
	r := AdjustReport{Preview: a.Preview, BusinessID: e.BusinessID()}
	if err := a.check(ctx, s); err != nil {
		return r, err
	}
	before, err := report.ReadBackpack(ctx, s, a.UID)
	if err != nil {
		return r, err
	}
	verdicts, err := newSettler(s, a.By, a.Preview, a.Ceiling).settle(ctx, []grants.Event{e}, func(e *grants.Event) action.Record {
		return action.Record{Verb: a.verb(), Summary: fmt.Sprintf("asked to %s %s as %s", a.verb(), grants.Lines(e.Items).Words(), orderWords(e))}
	})
	switch v := verdicts[0]; {
	case err != nil:
	case v.Outcome == grants.Duplicate, v.Reason == grants.Conflict:
		r.DoneAt, err = a.repeated(ctx, s, v.Outcome == grants.Duplicate)
	case v.Outcome == grants.Parked:
		err = store.RequestErrorf("cannot %s item %d, so nothing was changed: %s", a.verb(), a.ItemID, v.Detail)
	default:
		r.Items, r.LeftOut, r.Stranger = v.Items, v.Detail, before.Name == "" && len(before.Items) == 0
		for i, lacking := range v.Spent {
			if lacking > 0 {
				r.Lacking = append(r.Lacking, grants.Line{ItemID: v.Items[i].ItemID, Quantity: lacking})
			}
		}
	}
	return r, err
}

func (a Adjustment) verb() string {
	if a.Takes {
		return "take"
	}
	return "give"
}

// check refuses an end that would have no effect, since the operator would not notice.
func (a Adjustment) check(ctx context.Context, s *store.Store) error {
	if err := a.Validate(); err != nil {
		return err
	}
	rules, err := s.Rules(ctx)
	switch {
	case err != nil:
		return err
	case rules.Item(a.ItemID) == nil:
		return unknownItem(a.ItemID)
	case !a.ValidUntil.IsZero() && (a.Takes || !slices.ContainsFunc(rules.Expand(a.event().Items), func(l grants.Line) bool { return rules.IsConsumable(l.ItemID) })):
		return store.RequestError("only consumables that are given can have an end of their own")
	}
	return nil
}

// repeated returns when the ID was used, or an error if that was for something else. Unlike an
// upstream's event, an adjustment has to name the same end too: a person may mean to move it.
func (a Adjustment) repeated(ctx context.Context, s *store.Store, sameItems bool) (time.Time, error) {
	e := a.event()
	entries, err := findOrders(ctx, s, e.Type, e.BusinessID())
	if err != nil {
		return time.Time{}, err
	}
	first, rules := entries[0], s.KnownRules()
	if first == nil {
		return time.Time{}, fmt.Errorf("the receipt of %s is gone; run `grantworker audit`", orderWords(&e))
	}
	otherEnd := slices.ContainsFunc(first.Rows(), func(row *decide.Line) bool {
		item := rules.Item(row.ItemID)
		return item != nil && item.Kind == catalog.Consumable && !row.EndsAt.Equal(decide.OwnEnd(item, row.At, e.ValidUntil))
	})
	if sameItems && !otherEnd {
		return first.SettledAt().UTC(), nil
	}
	what := Adjustment{Takes: first.Refunded()}.verb() + " " + first.Asked.Words()
	if sameItems {
		what += " with another end"
	}
	return time.Time{}, store.RequestErrorf("the id %s was used for user %s to %s, so nothing was changed; use another id", grants.Quote(a.ID), grants.Quote(first.UID), what)
}
