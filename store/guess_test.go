package store_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/erase"
	"github.com/grantworker/grantworker/store/report"
)

func TestAWrongGuessChangesNoOutcome(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	const rewarded = `{"type":"like","message_id":1,"author_uid":1,"like_count":11}`
	storetest.Settle(t, r.Store, buy("granted", 1, 10, 1), buy("paused", 1, 1, 1), buy("erased", 2, 10, 1), refundOf("refunded"), rewarded)
	_, err := admin.Pause(t.Context(), r.Store, operator, action.PauseTarget{ItemID: 10})
	require.NoError(t, err)
	storetest.Settle(t, r.Store, buy("discarded", 1, 10, 1))
	_, err = admin.DiscardParked(t.Context(), r.Store, report.ParkedFilter{Reasons: []grants.Reason{grants.Paused}}, operator)
	require.NoError(t, err)
	_, err = admin.Resume(t.Context(), r.Store, operator, action.PauseTarget{ItemID: 10})
	require.NoError(t, err)
	_, err = admin.Pause(t.Context(), r.Store, operator, action.PauseTarget{ItemID: 1})
	require.NoError(t, err)
	_, err = erase.Users(t.Context(), r.Store, erase.Request{UIDs: []string{"2"}, By: operator})
	require.NoError(t, err)

	for event, want := range map[string]string{
		buy("granted", 1, 10, 1):   "duplicate",
		buy("granted", 3, 10, 1):   "parked conflict",
		buy("paused", 1, 1, 1):     "duplicate",
		buy("erased", 2, 10, 1):    "duplicate",
		buy("refunded", 1, 10, 1):  "refused refunded",
		buy("discarded", 1, 10, 1): "duplicate",
		likeOf(1, 1, 9):            "duplicate",
	} {
		r.GuessBlindly()
		require.Equal(t, []string{want}, storetest.Settle(t, r.Store, event), event)
	}
	require.Empty(t, r.Audit())
}

// A batch that has not read its receipts needs a second try for a copy of another replica's order.
func TestGuessesAreReliedOnOnlyWhileTheyAreRight(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, splitCatalog)
	foreign := storetest.Many(3, `{"type":"purchase","order_id":"foreign %d","uid":1,"item_id":1}`)
	storetest.Settle(t, r.Replica(), foreign...)
	r.Exec(`create sequence tries;
		create function count_try() returns trigger language plpgsql as $$ begin perform nextval('tries'); return null; end $$;
		create trigger count_try before insert on grantworker.ledger execute function count_try()`)
	backlog := orders(15_000, cards)
	tries := func(newOrders int, duplicate string) string {
		r.Exec(`alter sequence tries restart`)
		outcomes := storetest.Settle(t, r.Store, append(slices.Clone(backlog[:newOrders]), duplicate)...)
		require.Equal(t, map[string]int{"granted": newOrders, "duplicate": 1}, tally(outcomes))
		backlog = backlog[newOrders:]
		return r.Rows(`select last_value from tries`)[0]
	}

	own := backlog[0]
	require.Equal(t, "1", tries(500, foreign[0]), "at the start")
	for range 11 {
		require.Equal(t, "1", tries(1000, own))
	}
	require.Equal(t, "2", tries(500, foreign[1]), "after many right guesses")
	require.Equal(t, "1", tries(500, foreign[2]), "after a wrong one")
}
