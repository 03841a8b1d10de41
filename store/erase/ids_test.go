package erase_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/grants/importing"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

func row(source int32, id, user string, itemID int64) importing.Row {
	return importing.Row{Source: source, BusinessID: id, UID: user, ItemID: itemID, Quantity: 1, CreatedAt: time.Unix(1e9, 0)}
}

func (r *rig) importRows(rows ...importing.Row) importing.Report {
	r.t.Helper()
	done, err := admin.Import(r.t.Context(), r.Store, &importing.File{Rows: rows}, clerk)
	require.NoError(r.t, err)
	return done
}

func TestAnIDThatWasHashedStillStopsAnotherUser(t *testing.T) {
	r := newRig(t)
	r.settle(`
		purchase {"order_id":"@-1","uid":"@","item_id":10} -> granted
		refund {"order_id":"@-1"} -> revoked
		checkin {"id":"@:monday","uid":"@","item_id":10} -> granted
		checkin {"id":"tuesday/@","uid":"@","item_id":10} -> granted
		like {"message_id":"@:m","author_uid":"@","liker_uid":"cy"} -> counted
		like {"message_id":"@-1","author_uid":"bob","liker_uid":"cy"} -> counted`)
	r.erase(uid)
	r.settle(`
		purchase {"order_id":"@-1","uid":"bob","item_id":10} -> parked conflict
		refund {"order_id":"@-1"} -> duplicate
		checkin {"id":"@:monday","uid":"bob","item_id":10} -> parked conflict
		checkin {"id":"tuesday/@","uid":"bob","item_id":10} -> parked conflict
		like {"message_id":"@:m","author_uid":"bob","like_count":3} -> parked conflict
		checkin {"id":"@:gift","uid":"bob","item_id":10} -> granted
		like {"message_id":"@-1","author_uid":"bob","liker_uid":"dee"} -> counted
		like {"message_id":"@-1","author_uid":"bob","liker_uid":"eve"} -> granted`)
	require.Equal(t, 1, r.importRows(row(3, uid+"-1", "bob", 10)).Problems.Counts[importing.TwoUsers])
	require.Equal(t, []string{"3"}, r.Rows(`select count(*) from grantworker.erasures where contested`), "an id that begins with the uid takes no memory")
	r.requireReplayable()
}

func TestIDsOfRefusedOrdersAndOfRequestsCanBeUsedAndErasedAgain(t *testing.T) {
	r := newRig(t)
	r.erase("1")
	r.settle(`
		purchase {"order_id":"1-2","uid":"1","item_id":10} -> refused erased
		purchase {"order_id":"1-2","uid":"2","item_id":10} -> granted
		purchase {"order_id":"A","uid":"3","item_id":10} -> granted`)
	for _, user := range []string{"2", "3"} {
		a, err := r.Answer(t.Context(), decide.Request{Caller: "game", Key: "k", UID: user, Use: grants.Line{ItemID: 10, Quantity: 1}})
		require.NoError(t, err)
		require.Empty(t, a.Denial)
		r.erase(user)
	}
	require.Equal(t, []string{"A"}, r.Rows(`select business_id from grantworker.ledger where business_id !~ 'erased-' or uid !~ '^erased-'`))
	require.Empty(t, r.Audit())
}

func TestAnOrderThatIsImportedAfterTheErasureIsNotPaidBack(t *testing.T) {
	r := newRig(t)
	r.erase(uid)
	r.settle(`
		purchase {"order_id":"@-early","uid":"@","item_id":10} -> refused erased
		refund {"order_id":"A2","refund_id":"R"} -> revoked`)
	for _, added := range []int{4, 0} {
		done := r.importRows(row(3, "A1", uid, 11), row(3, uid+"-1", uid, 10), row(1, uid, uid, 1), row(4, "spring:"+uid, uid, 10),
			row(3, uid+"-early", uid, 10), row(3, "A2", uid, 10))
		require.Equal(t, []int{0, 6, added}, []int{done.Problems.Total(), done.Erased, done.NewRows})
	}
	r.settle(`
		purchase {"order_id":"A1","uid":"@","item_id":11} -> duplicate
		purchase {"order_id":"@-1","uid":"@","item_id":10} -> duplicate
		registration {"uid":"@","name":"Byron"} -> duplicate
		campaign {"campaign":"spring","uid":"@","item_id":10} -> duplicate
		purchase {"order_id":"A2","uid":"@","item_id":10} -> refused refunded`)
	require.Equal(t, []string{"1"}, r.Rows(`select granted from grantworker.item_config where id = 11`), "the unit is not sold again")
	r.requireGone()
}

func TestOperatorsFindAnOrderByTheIDThatWasHashed(t *testing.T) {
	r := newRig(t)
	r.settle(`purchase {"order_id":"@-1","uid":"@","item_id":11} -> granted`)
	r.erase(uid)
	revoked, err := admin.Revoke(t.Context(), r.Store, admin.Revocation{OrderID: uid + "-1", By: clerk})
	require.NoError(t, err)
	reinstated, err := admin.Reinstate(t.Context(), r.Store, admin.Reinstatement{OrderIDs: []string{uid + "-1"}, By: clerk})
	require.NoError(t, err)
	require.Equal(t, []int64{1, 1}, []int64{revoked.Revoked, reinstated.Reinstated})

	page, err := report.ReadTimeline(t.Context(), r.Store, report.TimelineQuery{Source: "purchase", ID: uid + "-1", Limit: 9})
	require.NoError(t, err)
	require.Len(t, page.Moments, 3)
	found, err := report.Search(t.Context(), r.Store, report.SearchQuery{Text: uid + "-1"})
	require.NoError(t, err)
	require.Len(t, found.Orders, 1)
	r.requireGone()
}
