package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/storetest"
)

func TestWhileBatchesKeepLosingLargeOnesRunAloneFromTheStart(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, splitCatalog)
	r.Exec(`create sequence lost`)
	// Every try loses a race unless it runs alone.
	trigger(r, "statement", `if not exists (select from pg_locks where pid = pg_backend_pid() and locktype = 'advisory' and mode = 'ExclusiveLock') then
		perform nextval('lost'), pg_sleep(0.1); raise serialization_failure; end if`)
	sent := 0
	lostAfter := func(events int) string {
		sent++
		batch := storetest.Many(events, fmt.Sprintf(`{"type":"purchase","order_id":"%d-%%d","uid":1,"item_id":1}`, sent))
		require.Equal(t, map[string]int{"granted": events}, tally(storetest.Settle(t, r.Store, batch...)))
		return r.Rows(`select last_value from lost`)[0]
	}
	require.Equal(t, "3", lostAfter(100))
	require.Equal(t, "3", lostAfter(100))
	require.Equal(t, "6", lostAfter(1), "a small batch still tries beside the others")
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Equal(c, "9", lostAfter(100)) }, storetest.Patience, 250*time.Millisecond)

	r.Exec(`alter table grantworker.ledger rename to away`)
	_, err := r.Settle(t.Context(), storetest.Events(orders(100, cards)...))
	require.Error(t, err)
	r.Exec(`alter table grantworker.away rename to ledger`)
	require.Equal(t, "12", lostAfter(100), "a failure ends the taking of turns")
}
