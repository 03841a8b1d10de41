package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
)

func TestWorkingThroughParkedEvents(t *testing.T) {
	t.Parallel()
	const reason = "ticket\t4711 👩\u200d🚀 نمی\u200cخواهد"
	users := []string{`q"uote`, "山田\u3000太郎", "👩\u200d🚀", "שלום 12", "two  spaces", "a\u2069\u202eb"}
	f := newFleet(t)
	replica := f.Start()
	order := func(n int, uid string, item int) string {
		return fmt.Sprintf(`{"order_id":"A%d","uid":"%s","item_id":%d}`, 1000+n, strings.ReplaceAll(uid, `"`, `\"`), item)
	}
	var orders []string
	for n := range 60 {
		orders = append(orders, order(n, users[n%len(users)], 77))
	}
	f.Publish(client.Live, "purchase", strings.Join(orders, "\n"))
	f.AwaitAcked()
	ids := f.Rows(`select id from grantworker.parked_events order by business_id`)
	b := newBrowser(t)
	b.signIn(replica.URL + "/console/parked")
	for n, uid := range users {
		require.Equal(t, uid, b.evaluate[string](fmt.Sprintf(
			`getSelection().selectAllChildren(document.querySelector("#event-%s ~ a bdi")), getSelection().toString()`, ids[n])), "as it is copied")
	}
	b.press("#next")
	b.press("#next")
	b.press("#previous")
	require.Contains(t, b.text(".events li"), "A1025")

	b.press("#event-" + ids[26])
	b.inspect("parked-event")
	b.press("#correct")
	b.fill("#payload", `{"order_id":"A1026",`)
	b.fill("#note", reason)
	b.load(http.StatusUnprocessableEntity, click("#confirm"))
	require.Equal(t, []string{`{"order_id":"A1026",`, reason}, []string{b.value("#payload"), b.value("#note")})
	b.inspect("correct")
	b.fill("#payload", order(26, "20001", 10))
	b.press("#confirm")
	b.load(http.StatusOK, chromedp.Reload())
	require.Regexp(t, `Corrected event \d+\.\s+Granted: purchase "A1026"`, b.text("#done"))
	require.Contains(t, b.text(".events li"), "A1025", "the list keeps its place")
	require.Equal(t, []string{reason}, f.Rows(`select distinct note from grantworker.actions where action = 'correct'`))
	b.press("#done a")
	require.Contains(t, b.text("main"), `was granted to user "20001"`)
	require.Contains(t, b.text("#fate"), "replaced with a correction")
	b.inspect("corrected")

	b.press("#back")
	b.fill("#uid", users[0])
	b.press("#filter")
	require.Equal(t, "10 events", b.text("#total"))
	b.press("#discard-all")
	require.Contains(t, b.text("#previewed"), `10 events for user "q"uote"`)
	b.inspect("discard-set")
	f.Publish(client.Live, "purchase", order(60, users[0], 77))
	f.AwaitAcked()
	b.fill("#note", "a test account")
	b.press("#confirm")
	require.Equal(t, []string{"Discarded 10 events.", "1 event"}, []string{b.text("#done"), b.text("#total")}, "nobody had seen the last one")
	b.open(replica.URL + "/console/parked")
	b.press("#retry-all")
	b.press("#confirm")
	require.Contains(t, b.text("#done"), "Still parked (unknown item): 50 events")
	b.inspect("parked-list")

	f.Publish(client.Live, "purchase", order(61, "20002", 77))
	f.AwaitAcked()
	b.open(replica.URL + "/console/parked/" + f.Rows(`select max(id) from grantworker.parked_events`)[0])
	storetest.Apply(t, f.Store, strings.Replace(string(catalogfile.Example()), "items:\n", "items:\n  - {id: 77, name: Kite, kind: consumable}\n", 1))
	b.await("main", `Order "A1061" was granted`)
	b.inspect("settled")
}

func TestFormsThatAreSentAtOnce(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	first, second := f.Start(), f.Start()
	f.Publish(client.Live, "purchase", `{"order_id":"A1","uid":1,"item_id":77}`)
	f.AwaitAcked()
	retry := "/console/parked/" + f.Rows(`select id from grantworker.parked_events`)[0] + "/retry"

	// The first retry is held up just before its commit, with the event in its hands.
	hold, err := f.DB.Begin(t.Context())
	require.NoError(t, err)
	defer func() { _ = hold.Rollback(t.Context()) }()
	_, err = hold.Exec(t.Context(), `lock grantworker.actions in share mode`)
	require.NoError(t, err)
	var sent sync.WaitGroup
	pages, visitors := make([]string, 3), []*visitor{signIn(t, first, "support-secret"), signIn(t, second, "support-secret"), signIn(t, second, "support-secret")}
	for i, form := range []string{"one", "one", "another"} {
		sent.Go(func() { pages[i] = visitors[i].send(retry, url.Values{"form": {form}}) })
		f.AwaitRows(`select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock' and query ~ 'actions|xact_lock\('`, fmt.Sprint(1+i/2))
	}
	require.NoError(t, hold.Rollback(t.Context()))
	sent.Wait()
	for _, page := range pages {
		require.Contains(t, page, `Still parked (unknown item): purchase "A1"`)
	}
	require.Len(t, f.Rows(`select id from grantworker.actions where action = 'retry'`), 2, "one for each form")
}
