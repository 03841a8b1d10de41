package store_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/admin"
)

var (
	someUser = rapid.SampledFrom([]string{"u0", "u1", "u2", "u3"})
	someName = rapid.SampledFrom([]string{"ada", "bob", "Ada", "eve"})
)

func (h *history) drawRequest(t *rapid.T) modelRequest {
	r := modelRequest{caller: "shop", key: fmt.Sprint("k", len(h.asked)), uid: someUser.Draw(t, "uid")}
	if len(h.asked) > 0 {
		switch earlier := rapid.SampledFrom(h.asked).Draw(t, "earlier"); rapid.IntRange(0, 7).Draw(t, "key") {
		case 5:
			r.caller, r.key = "game", earlier.key
		case 6:
			r.key = earlier.key
		case 7:
			return earlier
		}
	}
	switch kind := rapid.IntRange(0, 6).Draw(t, "kind"); {
	case kind%2 == 1:
		r.name = someName.Draw(t, "name")
		return r
	case kind == 6 || len(h.model.rows) == 0:
		r.item = rapid.SampledFrom([]int{1, 2, 7, 9}).Draw(t, "item")
	default: // Mostly what somebody was given, so that denials are the exception.
		row := h.model.rows[rapid.SampledFrom(slices.Sorted(maps.Keys(h.model.rows))).Draw(t, "row")]
		r.uid, r.item = row.uid, row.item
	}
	r.quantity = rapid.IntRange(1, 5).Draw(t, "quantity")
	return r
}

func requestOf(t *rapid.T, r modelRequest) decide.Request {
	request := decide.Request{Caller: r.caller, Key: r.key, UID: r.uid, Use: grants.Line{ItemID: int64(r.item), Quantity: int64(r.quantity)}}
	if r.name != "" {
		var err error
		request.Rename, err = decide.NewUserName(r.uid, r.name)
		require.NoError(t, err)
	}
	return request
}

func (h *history) compareAnswer(t *rapid.T, r modelRequest, got decide.Answer) {
	t.Logf("%+v", r)
	want := h.model.answer(r)
	require.NoError(t, got.Err)
	require.Equal(t, want, modelAnswer{string(got.Denial), int(got.ItemID), int(got.Remaining), got.Repeated})
	switch {
	case want.repeated:
		h.seen["repeated"]++
	case want.denial != "":
		h.seen[want.denial]++
	case r.name != "":
		h.seen["renamed"]++
	case len(h.model.answered[r.caller+":"+r.key].draws) > 1:
		h.seen["spent from several rows"]++
	}
}

func (h *history) request(t *rapid.T) {
	r := h.drawRequest(t)
	h.asked = append(h.asked, r)
	answer, err := h.store.Answer(h.ctx, requestOf(t, r))
	require.NoError(t, err)
	require.False(t, answer.Waiting)
	h.compareAnswer(t, r, answer)
}

// requests settles several in one transaction, and offers those again that were told to wait.
func (h *history) requests(t *rapid.T) {
	from := len(h.asked)
	for range rapid.IntRange(2, 12).Draw(t, "requests") {
		h.asked = append(h.asked, h.drawRequest(t))
	}
	for offered := h.asked[from:]; len(offered) > 0; {
		var b store.Batch
		for _, r := range offered {
			b.Requests = append(b.Requests, requestOf(t, r))
		}
		done, err := h.store.SettleBatch(h.ctx, b)
		require.NoError(t, err)
		require.Len(t, done.Answers, len(offered))

		var waiting []modelRequest
		renamed := false
		for i, r := range offered {
			if a := done.Answers[i]; a.Waiting {
				require.True(t, renamed && r.name != "", "with no rival, only a name that this batch frees is waited for: %+v", r)
				waiting = append(waiting, r)
				h.seen["waiting"]++
			} else {
				h.compareAnswer(t, r, a)
				renamed = renamed || r.name != "" && a.Denial == "" && !a.Repeated
			}
		}
		offered = waiting
	}
}

// revoke has an operator take back an order or a campaign, after a preview.
func (h *history) revoke(t *rapid.T) {
	e := modelEvent{typ: "purchase", id: "b0"}
	if orders := slices.DeleteFunc(slices.Clone(h.sent), func(e modelEvent) bool { return e.items == nil }); len(orders) > 0 {
		e = rapid.SampledFrom(orders).Draw(t, "order")
	}
	var want modelRevocation
	r := admin.Revocation{By: operator}
	if e.typ == "campaign" {
		r.Campaign, want = e.id, h.model.revokeCampaign(e.id)
	} else {
		r.Source, r.OrderID, want = e.typ, e.id, h.model.revokeOrder(e.typ, e.id)
	}
	for _, r.Preview = range []bool{true, false} {
		done, err := admin.Revoke(h.ctx, h.store, r)
		got := modelRevocation{"", int(done.Revoked), int(done.Earlier), int(done.Refused), int(done.Cancelled), map[int]int{}, map[int]int{}}
		for _, item := range done.Items {
			got.taken[int(item.ItemID)], got.spent[int(item.ItemID)] = int(item.Quantity), int(item.Spent)
		}
		switch {
		case errors.As(err, new(store.NotFoundError)):
			got.failure = "not found"
		case errors.As(err, new(store.RequestError)):
			got.failure = "refused"
		default:
			require.NoError(t, err)
		}
		require.Equal(t, want, got, "%+v", r)
	}
	h.seen[e.typ+" revoked"] += want.revoked
	h.seen[e.typ+" cancelled"] += want.cancelled
	for _, units := range want.spent {
		h.seen["spent before its revocation"] += units
	}
}
