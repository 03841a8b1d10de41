package store

import (
	"context"

	"github.com/grantworker/grantworker/grants"
)

// maxRuleActions is how far back a history looks for what held an event up.
const maxRuleActions = 1000

// historian queues the reads that fill a history. In their conditions, $1 is
// the limit unless the caller passes it.
type historian struct {
	*tx
	*History
	limit int
}

func (h historian) queueBackpackOf(uid string) {
	h.Backpack = new(Backpack)
	h.queueBackpackRead(uid, h.Backpack)
}

// readBoundary sends what is queued, with the reads of a boundary's receipt and
// message. The source need not be declared.
func (h historian) readBoundary(ctx context.Context, source, id string) error {
	facts := grants.NewFacts()
	if known := h.rules.Source(source); known != nil {
		h.queueReceiptsOf([]grants.Boundary{{Source: known.Number, BusinessID: id}})
	}
	if source == grants.TypeLike {
		h.queueLikesRead(grants.Needs{Messages: []string{id}}, facts)
	}
	err := h.flush(ctx)
	if m, liked := facts.Messages[id]; liked {
		h.Message = &m
	}
	return err
}

func (h historian) queueReceiptsOf(boundaries []grants.Boundary) {
	var (
		r     ReceiptRecord
		given string
	)
	h.queueRows(`
		select r.*, coalesce((select applied_by from grantworker.catalogs where version = r.catalog_version), '')
		from unnest($1::integer[], $2::text[]) b (source, id), lateral (
			select source, business_id, uid, asked, given, outcome, coalesce(reason, ''), imported,
				received_at, settled_at, refunded_at, catalog_version
			from grantworker.receipts where source = b.source and business_id = b.id offset 0) r
		order by settled_at desc`,
		boundaryColumns(boundaries),
		[]any{&r.Source, &r.BusinessID, &r.UID, &r.Asked, &given, &r.Outcome, &r.Reason, &r.Imported,
			orZero(&r.ReceivedAt), &r.SettledAt, orZero(&r.RefundedAt), &r.CatalogVersion, &r.CatalogAppliedBy},
		func() (err error) {
			r.Refunded = !r.RefundedAt.IsZero()
			r.Given, err = grants.ParseLines(given)
			h.Receipts = append(h.Receipts, r)
			return err
		})
}

func (h historian) queueRowRecords(clauses string, args ...any) {
	var r RowRecord
	h.queueRows(`select idempotent, item_id, quantity, remaining, revoked_quantity, created_at from grantworker.user_backpack `+clauses,
		args, []any{&r.Key, &r.ItemID, &r.Quantity, &r.Remaining, &r.Revoked, &r.CreatedAt},
		func() error { h.Rows = append(h.Rows, r); return nil })
}

func (h historian) queueSpends(where string, args ...any) {
	var s SpendRecord
	h.queueRows(`select idempotent, purpose, caller, item_id, quantity, spent_at, (select count(*) from grantworker.spends where `+where+`)
		from grantworker.spends where `+where+` order by spent_at desc limit $1`,
		append([]any{h.limit}, args...), []any{&s.Key, &s.Purpose, &s.Caller, &s.ItemID, &s.Quantity, &s.SpentAt, &h.Totals.Spends},
		func() error { h.Spends = append(h.Spends, s); return nil })
}

// queueEvents reads parked and dismissed events, and what operators did to them.
func (h historian) queueEvents(where string, args ...any) {
	var p ParkedEvent
	limited := append([]any{h.limit}, args...)
	// The start of a payload is enough to tell what a sound event asks for.
	h.queueRows(`select `+parkedColumns+`, substring(payload for 8192), count(*) over ()
		from grantworker.parked_events where `+where+` order by parked_at desc, id desc limit $1`,
		limited, append(p.fields(), &p.Payload, &h.Totals.Parked), func() error { h.Parked = append(h.Parked, p); return nil })
	h.queueRows(`select `+parkedColumns+`, ''::bytea, count(*) over ()
		from (select parked_id id, null::timestamptz due_at, * from grantworker.dismissed_events) d
		where `+where+` order by dismissed_at desc limit $1`,
		limited, append(p.fields(), &p.Payload, &h.Totals.Dismissed), func() error { h.Dismissed = append(h.Dismissed, p); return nil })
	h.queueActionRecords(&h.Actions, &h.Totals.Actions, where, limited...)
}

// queueActionRecords counts all the matching actions too, unless total is nil.
func (h historian) queueActionRecords(into *[]Action, total *int64, where string, args ...any) {
	var a Action
	count := "count(*) over ()"
	if total == nil {
		count, total = "0", new(int64)
	}
	h.queueRows(`select acted_at, acted_by, note, action, summary, coalesce(source, ''), coalesce(business_id, ''),
			coalesce(uid, ''), coalesce(campaign, ''), coalesce(item_id, 0), `+count+`
		from grantworker.actions where `+where+` order by acted_at desc, id desc limit $1`,
		args, []any{&a.At, &a.By.Name, &a.By.Note, &a.Verb, &a.Summary, &a.Source, &a.BusinessID, &a.UID, &a.Campaign, &a.ItemID, total},
		func() error { *into = append(*into, a); return nil })
}
