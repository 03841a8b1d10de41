package store_test

import (
	"fmt"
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
	switch kind := rapid.IntRange(0, 9).Draw(t, "kind"); {
	case kind == 1, kind == 3:
		r.name = someName.Draw(t, "name")
		return r
	case kind == 6 || len(h.model.rows) == 0:
		r.item = rapid.SampledFrom([]int{1, 2, 7, 9}).Draw(t, "item")
	default: // Mostly what somebody was given, so that denials are the exception.
		row := h.model.rows[rapid.IntRange(0, len(h.model.rows)-1).Draw(t, "row")]
		if r.uid, r.item = row.order.uid, row.item; kind > 6 || kind == 2 {
			r.buys, r.item, r.quantity = true, rapid.SampledFrom([]int{6, 8, 5, 10, 4}).Draw(t, "ware"), rapid.IntRange(1, 2).Draw(t, "quantity")
			return r
		}
	}
	r.quantity = rapid.IntRange(1, 5).Draw(t, "quantity")
	return r
}

func requestOf(t *rapid.T, r modelRequest) decide.Request {
	request := decide.Request{Caller: r.caller, Key: r.key, UID: r.uid, Use: grants.Line{ItemID: int64(r.item), Quantity: int64(r.quantity)}}
	if r.buys {
		request.Use, request.Buy = grants.Line{}, &decide.Buy{ItemID: int64(r.item), Quantity: int64(r.quantity)}
	} else if r.name != "" {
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
	if r.buys {
		got.ItemID, got.Remaining = 0, 0
	}
	require.Equal(t, want, modelAnswer{string(got.Denial), int(got.ItemID), int(got.Remaining), got.Repeated})
	switch {
	case want.repeated:
		h.seen["repeated"]++
	case r.buys:
		h.seen["buy "+want.denial]++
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
		if offered = waiting; waiting != nil {
			h.advance(1)
		}
	}
}

// revokeCampaign has an operator take back a campaign, after a preview.
func (h *history) revokeCampaign(t *rapid.T) {
	gifts := slices.DeleteFunc(slices.Clone(h.sent), func(e modelEvent) bool { return e.typ != "campaign" || e.garbage != "" })
	if len(gifts) == 0 {
		t.Skip("there is no campaign")
	}
	r := admin.Revocation{By: operator, Campaign: rapid.SampledFrom(gifts).Draw(t, "gift").id}
	revoked, cancelled := h.model.revokeCampaign(r.Campaign)
	for _, r.Preview = range []bool{true, false} {
		done, err := admin.Revoke(h.ctx, h.store, r)
		require.NoError(t, err)
		require.EqualValues(t, []int64{revoked, cancelled}, []int64{done.Revoked, done.Cancelled}, "%+v", r)
	}
	h.seen["campaign revoked"] += int(revoked)
	h.seen["campaign cancelled"] += int(cancelled)
}
