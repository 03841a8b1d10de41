package report_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

func TestAUsersHistoryReadsTheirLinesAtMostTwice(t *testing.T) {
	t.Parallel()
	const lines = 3000
	r := storetest.New(t, "")
	s := storetest.Connect(t, r.URL+"&pool_max_conns=1", store.Options{Timeout: storetest.Patience})
	_, err := s.DB.Pool.Exec(t.Context(), `
		insert into grantworker.ledger (source, line, item_id, quantity, remaining, purpose, asked, settled_at, past_at, business_id, uid)
		select k.*, now() - i * interval '1 s', case when k.remaining is null then now() - i * interval '1 s' end, k.item || '-' || i, 'u' from generate_series(1, $1::integer / 3) i,
			(values (3, 0, 10, 1, 1, null, null), (3, 0, 0, 0, null, null, '10:1'), (7, 0, 10, 1, null, 'use', null)) k (source, line, item, quantity, remaining)`, lines)
	require.NoError(t, err)

	h, err := report.UserHistory(t.Context(), s, "u", 2)
	require.NoError(t, err)
	require.Equal(t, []int64{1000, 1000, 1000}, []int64{h.Totals.Rows, h.Totals.EmptyReceipts, h.Totals.Spends})
	require.Len(t, h.Entries, 4)
	require.Equal(t, []string{"10-1", "10-2"}, []string{h.Spends[0].BusinessID, h.Spends[1].BusinessID})

	_, err = s.DB.Pool.Exec(t.Context(), `select pg_stat_force_next_flush()`)
	require.NoError(t, err)
	var read int
	require.NoError(t, s.DB.Pool.QueryRow(t.Context(), `select sum(idx_tup_read) from pg_stat_user_indexes where relname = 'ledger'`).Scan(&read))
	require.GreaterOrEqual(t, read, lines)
	require.LessOrEqual(t, read, 2*lines)
}
