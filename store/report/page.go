package report

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/ledger"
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
	const (
		older = `select ` + ledger.LineColumns + ` from grantworker.ledger where uid = $1 and quantity > 0 and purpose is distinct from 'refund'
			and (settled_at, source, business_id, line) < ($2, $3, $4, $5)`
		newestFirst = ` desc, source desc, business_id desc, line desc limit $6`
	)
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		// Expecting an average user's few lines, the planner would read them all and sort.
		t.Queue(`set local enable_sort = off`)
		// The index orders a user's past by time, but not their open rows, so all of those are read.
		queueLines(t, &lines, `(`+older+` and past_at is null order by settled_at`+newestFirst+`)
			union all (`+older+` and past_at <= $2 order by past_at`+newestFirst+`) order by settled_at`+newestFirst,
			uid, at, before.Source, before.BusinessID, before.Number, limit)
		err := t.Flush()
		rules = t.Rules
		return err
	})
	return lines, rules, err
}
