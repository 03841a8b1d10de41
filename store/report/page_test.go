package report_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store/report"
)

func TestAPageOfHistoryReadsOnlyThatPageAndTheOpenRows(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, `items: [{id: 1, name: Gem, kind: consumable}]`)
	const insert = `insert into grantworker.ledger (source, line, item_id, quantity, remaining, settled_at, past_at, business_id, uid)
		select 3, 0, 1, 1, (i % 100 = 0)::integer, now() - i * interval '1 s', case when i % 100 > 0 then now() - i * interval '1 s' end, `
	// The statistics say that a user has one row, as they do on a large table.
	r.Exec(`alter table grantworker.ledger set (autovacuum_enabled = false)`)
	r.Exec(insert + `'a' || i, i from generate_series(1, 3000) i; analyze grantworker.ledger`)
	r.Exec(insert + `'b' || i, 'ada' from generate_series(1, 3000) i`)

	s := r.Replica()
	page, err := report.Page(t.Context(), s, report.PageQuery{UID: "ada", Limit: 10})
	require.NoError(t, err)
	require.Len(t, page.Lines, 10)
	s.Close() // A connection reports its counts as it closes.

	var read int
	require.Eventually(t, func() bool {
		read, _ = strconv.Atoi(r.Rows(`select idx_tup_read::text from pg_stat_user_indexes where indexrelname = 'ledger_by_user'`)[0])
		return read > 0
	}, time.Minute, 10*time.Millisecond)
	require.Less(t, read, 100)
}

// Two reversals in one batch can each return units to a row that has ended.
func TestUnitsThatEndOfOneRowAtOneTimeAreOneLine(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, `items: [{id: 1, name: Gem, kind: consumable}]`)
	r.Exec(`insert into grantworker.ledger (source, business_id, line, uid, item_id, quantity, purpose, drawn_source, drawn_id, settled_at, past_at)
		select 3, i, 1, 'ada', 1, i, 'expiry', 3, case when i > 1 then 'B' else 'A' end, now(), now() from generate_series(1, 4) i`)
	query := report.PageQuery{UID: "ada", Limit: 1}
	for _, want := range []int64{2 + 3 + 4, 1} {
		page, err := report.Page(t.Context(), r.Store, query)
		require.NoError(t, err)
		require.Equal(t, want, page.Lines[0].Quantity)
		query.Before = page.Next
	}
	require.Zero(t, query.Before)
}
