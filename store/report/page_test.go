package report_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/store/report"
)

func TestAPageOfHistoryReadsOnlyThatPage(t *testing.T) {
	t.Parallel()
	r := newRig(t, `items: [{id: 1, name: Gem, kind: consumable}]`)
	const insert = `insert into grantworker.user_backpack (item_id, quantity, remaining, created_at, idempotent, uid)
		select 1, 1, 1, now() - i * interval '1 s', `
	// The statistics say that a user has one row, as they do on a large table.
	r.exec(`alter table grantworker.user_backpack set (autovacuum_enabled = false)`)
	r.exec(insert + `'1_3_a' || i, i from generate_series(1, 3000) i; analyze grantworker.user_backpack`)
	r.exec(insert + `'1_3_b' || i, 'ada' from generate_series(1, 3000) i`)

	s := r.withoutRedis()
	entries, _, err := report.Page(t.Context(), s, "ada", report.Cursor{}, 10)
	require.NoError(t, err)
	require.Len(t, entries, 10)
	s.Close() // A connection reports its counts as it closes.

	var read int
	require.Eventually(t, func() bool {
		read, _ = strconv.Atoi(r.rows(`select idx_tup_read::text from pg_stat_user_indexes where indexrelname = 'user_backpack_by_user'`)[0])
		return read > 0
	}, time.Minute, 10*time.Millisecond)
	require.Less(t, read, 100)
}
