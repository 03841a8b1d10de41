package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
)

// History is what the database knows of one boundary or one user. Each list
// holds the most recent records, newest first.
type History struct {
	Rules     *grants.Rules
	Receipts  []ReceiptRecord
	Rows      []RowRecord
	Spends    []SpendRecord
	Parked    []ParkedEvent
	Dismissed []ParkedEvent
	Actions   []Action
	// RuleActions are recent pauses, resumptions, catalogs and imports, whatever they concerned.
	RuleActions []Action
	// Message is set for a message that has been liked.
	Message *grants.Message
	// Backpack is the user's, or that of the boundary's user if it has one.
	Backpack *Backpack
	// Totals count all the records, including those left out of the lists.
	Totals struct{ Rows, EmptyReceipts, Spends, Parked, Dismissed, Actions int64 }
}

// ReceiptRecord is a receipt with its times.
type ReceiptRecord struct {
	grants.Receipt
	SettledAt, RefundedAt time.Time
	CatalogVersion        int32
	CatalogAppliedBy      string
}

// RowRecord is a backpack row.
type RowRecord struct {
	Key                                  string
	ItemID, Quantity, Remaining, Revoked int64
	CreatedAt                            time.Time
}

// SpendRecord is what one spend drew from one row.
type SpendRecord struct {
	Key, Purpose, Caller string
	ItemID, Quantity     int64
	SpentAt              time.Time
}

// BoundaryHistory reads the history of an order, a message or any other
// boundary, with up to limit records of each kind. The source need not be declared.
func (s *Store) BoundaryHistory(ctx context.Context, source, id string, limit int) (*History, error) {
	return s.history(ctx, limit, []string{source, id}, func(ctx context.Context, h historian) error {
		h.queueEvents(`business_id = $2 and source = $3`, id, source)
		if err := h.readBoundary(ctx, source, id); err != nil {
			return err
		}
		var uid string
		switch {
		case h.Message != nil:
			uid = h.Message.AuthorUID
		case len(h.Parked) > 0:
			uid = h.Parked[0].UID
		}
		if len(h.Receipts) > 0 {
			uid = h.Receipts[0].UID
			h.queueSpends(`uid = $2 and idempotent = any ($3)`, uid, h.missingKeys())
		}
		if uid != "" {
			h.queueBackpackOf(uid)
		}
		return nil
	})
}

// UserHistory reads a user's history, with up to limit records of each kind.
func (s *Store) UserHistory(ctx context.Context, uid string, limit int) (*History, error) {
	return s.history(ctx, limit, []string{uid}, func(ctx context.Context, h historian) error {
		h.queueBackpackOf(uid)
		h.queueRowRecords(`where uid = $1 order by created_at desc limit $2`, uid, limit)
		h.queueRows(`select count(*) from grantworker.user_backpack where uid = $1`, []any{uid}, []any{&h.Totals.Rows}, func() error { return nil })
		h.queueSpends(`uid = $2`, uid)
		h.queueEvents(`uid = $2`, uid)
		var (
			b          grants.Boundary
			boundaries []grants.Boundary
		)
		h.queueRows(`select source, business_id, count(*) over () from grantworker.receipts
			where uid = $1 and given = '' order by settled_at desc limit $2`,
			[]any{uid, limit}, []any{&b.Source, &b.BusinessID, &h.Totals.EmptyReceipts},
			func() error { boundaries = append(boundaries, b); return nil })
		if err := h.flush(ctx); err != nil {
			return err
		}
		for _, row := range h.Rows {
			if b, _, err := grants.ParseKey(row.Key); err == nil {
				boundaries = append(boundaries, b)
			}
		}
		slices.SortFunc(boundaries, grants.Boundary.Compare)
		h.queueReceiptsOf(slices.Compact(boundaries))
		return h.flush(ctx)
	})
}

// history runs a short transaction, which keeps every query to an index. What
// hangs on the receipts that read finds is added after it.
func (s *Store) history(ctx context.Context, limit int, subject []string, read func(context.Context, historian) error) (h *History, err error) {
	if err := checkText(subject...); err != nil {
		return nil, err
	}
	err = s.transact(ctx, txOptions{access: snapshot}, func(ctx context.Context, t *tx) error {
		h = &History{Rules: t.rules}
		reader := historian{t, h, limit}
		if err := read(ctx, reader); err != nil {
			return err
		}
		reader.queueRowRecords(`where idempotent = any ($1)`, h.missingKeys())
		reader.queueActionRecords(&h.Actions, nil, `campaign = any ($2)`, limit, h.campaigns())
		reader.queueActionRecords(&h.RuleActions, nil, `action in ('apply', 'pause', 'resume', 'import')`, maxRuleActions)
		return nil
	})
	return h, err
}

// missingKeys are those of the receipts' rows that have not been read.
func (h *History) missingKeys() (keys []string) {
	read := map[string]bool{}
	addAll(read, column(h.Rows, func(r RowRecord) string { return r.Key }))
	for _, r := range h.Receipts {
		for _, line := range r.Given {
			if key := r.Key(line.ItemID); !read[key] {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func (h *History) campaigns() (names []string) {
	for _, r := range h.Receipts {
		if r.Source == grants.SourceCampaign {
			name, _, _ := strings.Cut(r.BusinessID, ":")
			names = append(names, name)
		}
	}
	return names
}
