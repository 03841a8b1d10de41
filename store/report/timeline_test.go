package report_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

func toldAs(moments []report.Moment) (told []string) {
	for _, m := range moments {
		told = append(told, strings.Join(strings.Fields(fmt.Sprint(m.Kind, " ", m.BusinessID, m.Event.BusinessID, " ", m.Changes, " ", m.Action.Verb)), " "))
	}
	return told
}

func TestATimelineTellsEachThingOnceAndInItsPlace(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	storetest.Apply(t, r.Store, strings.Replace(string(catalogfile.Example()), "items:\n",
		"items:\n  - {id: 50, name: Kite, kind: consumable, price: [{item_id: 10, quantity: 5}]}\n", 1))
	day, by := time.Now().UTC().Truncate(24*time.Hour), action.Operator{Name: "ada", Note: "why"}
	next := func() { day = day.AddDate(0, 0, 1); r.SetTime(day) }
	settle := func(events ...string) {
		next()
		for i := range events {
			events[i] = `{"uid":"u",` + events[i] + `}`
		}
		storetest.Settle(t, r.Store, events...)
	}
	ask := func(key string, request decide.Request) {
		next()
		request.Caller, request.Key, request.UID = "game", key, "u"
		_, err := r.Store.Answer(t.Context(), request)
		require.NoError(t, err)
	}
	read := func(q report.TimelineQuery) report.Timeline {
		page, err := report.ReadTimeline(t.Context(), r.Store, q)
		require.NoError(t, err)
		return page
	}
	settle(`"type":"purchase","order_id":"A","item_id":10,"quantity":79`)
	settle(`"type":"purchase","order_id":"B","item_id":100`, `"type":"purchase","order_id":"C","item_id":11,"quantity":3`)
	ask("spend", decide.Request{Use: grants.Line{ItemID: 10, Quantity: 90}})
	spentOn := day
	ask("buy", decide.Request{Buy: &decide.Buy{ItemID: 50, Quantity: 1}})
	ask("much", decide.Request{Use: grants.Line{ItemID: 10, Quantity: 9000}})
	settle(`"type":"refund","order_id":"A"`, `"type":"refund_reversal","order_id":"A"`)
	settle(`"type":"refund","order_id":"B"`)
	settle(`"type":"refund","order_id":"D"`, `"type":"purchase","order_id":"D","item_id":10`)
	next()
	_, err := admin.Reinstate(t.Context(), r.Store, admin.Reinstatement{OrderIDs: []string{"D"}, By: by})
	require.NoError(t, err)
	settle(`"type":"purchase","order_id":"E","item_id":10,"quantity":7,"valid_until":"` + day.Add(36*time.Hour).Format(time.RFC3339) + `"`)
	next()

	all := []string{
		"ended E 10:-7", "granted E 10:7", "granted D 10:1 reinstate", "amended D reinstate", "amended D", "amended B 1:-2,10:-484",
		"amended A 10:79", "amended A 10:-79", "turned down game:much", "bought game:buy 10:-5,50:1", "spent game:spend 10:-90",
		"turned down C", "granted B 1:2,10:500", "granted A 10:79",
	}
	whole := read(report.TimelineQuery{UID: "u", Limit: 99})
	require.Equal(t, all, toldAs(whole.Moments))
	require.Equal(t, "10:16", whole.Moments[5].Step.Shortfall.String())

	// The spend closes the row that has ended, between the first page and the second.
	var paged []string
	page := read(report.TimelineQuery{UID: "u", Limit: 1})
	ask("later", decide.Request{Use: grants.Line{ItemID: 10, Quantity: 1}})
	for paged = toldAs(page.Moments); page.Older != nil; paged = append(paged, toldAs(page.Moments)...) {
		from, err := report.ParsePosition(page.Older.String())
		require.NoError(t, err)
		page = read(report.TimelineQuery{UID: "u", Limit: 1, From: &from})
	}
	require.Equal(t, all, paged)
	for paged = toldAs(page.Moments); page.Newer != nil; paged = slices.Concat(toldAs(page.Moments), paged) {
		page = read(report.TimelineQuery{UID: "u", Limit: 4, From: page.Newer, Newer: true})
	}
	require.Equal(t, append([]string{"spent game:later 10:-1"}, all...), paged)

	settle(`"type":"purchase","order_id":"F","item_id":100,"deliver_at":"2100-01-01T00:00:00Z"`, `"type":"purchase","order_id":"G","item_id":77`)
	_, err = admin.DiscardParked(t.Context(), r.Store, report.ParkedFilter{BusinessID: "G"}, by)
	require.NoError(t, err)
	settle(`"type":"campaign","campaign":"spring","item_id":10`)
	next()
	_, err = admin.Revoke(t.Context(), r.Store, admin.Revocation{Campaign: "spring", By: by})
	require.NoError(t, err)
	for want, q := range map[string]report.TimelineQuery{
		"amended B 1:-2,10:-484|granted B 1:2,10:500|parked F": {UID: "u", ItemID: 1},
		"granted spring:u 10:1|amended spring:u 10:-1 revoke":  {Source: "campaign", ID: "spring:u"},
		"turned down C":             {UID: "u", ItemID: 11},
		"dismissed G|parked F":      {UID: "u", Kinds: []report.MomentKind{report.Parked, report.Dismissed}},
		"spent game:spend 10:-90":   {UID: "u", Since: spentOn, Until: spentOn.AddDate(0, 0, 1)},
		"acted discard|dismissed G": {Source: "purchase", ID: "G"},
		"bought game:buy 10:-5,50:1|granted B 1:2,10:500|spent game:spend 10:-90": {Source: "purchase", ID: "B", Until: spentOn.AddDate(0, 0, 3)},
	} {
		q.Limit = 99
		whole := toldAs(read(q).Moments)
		require.ElementsMatch(t, strings.Split(want, "|"), whole)
		// A short page starts with a short span of time, in which the filter may find nothing.
		for q.Limit, paged = 1, nil; len(paged) == 0 || q.From != nil; q.From = page.Older {
			page = read(q)
			require.Len(t, page.Moments, 1)
			paged = append(paged, toldAs(page.Moments)...)
		}
		require.Equal(t, whole, paged)
	}
}
