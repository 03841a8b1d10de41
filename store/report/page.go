package report

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Cursor is a place among a user's lines, many of which can share a time. The zero
// Cursor comes before the newest.
type Cursor struct {
	At time.Time
	decide.Place
}

// Page returns up to limit of a user's grants and spends that are older than the
// cursor, newest first. The rules name their items and sources.
func Page(ctx context.Context, s *store.Store, uid string, before Cursor, limit int) (lines []decide.Line, rules *catalog.Rules, err error) {
	at := pgtype.Timestamptz{Time: before.At, Valid: true}
	if before == (Cursor{}) {
		at.InfinityModifier = pgtype.Infinity
	}
	const newestFirst = ` order by settled_at desc, source desc, business_id desc, line desc limit $6`
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		// Expecting an average user's few lines, the planner would read them all and sort.
		t.Queue(`set local enable_sort = off`)
		// The index keeps a user's open rows apart from the rest, so this merges two ranges.
		queueLines(t, &lines, `
			select l.* from (values (true), (false)) part (wanted), lateral (
				select `+lineColumns+` from grantworker.ledger
				where uid = $1 and is_open = wanted and settled_at <= $2 and (settled_at, source, business_id, line) < ($2, $3, $4, $5)
					and quantity > 0 and purpose is distinct from 'refund'`+newestFirst+`) l`+newestFirst,
			uid, at, before.Source, before.BusinessID, before.Number, limit)
		err := t.Flush()
		rules = t.Rules
		return err
	})
	return lines, rules, err
}
