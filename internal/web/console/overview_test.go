package console_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/redistest"
	"github.com/grantworker/grantworker/internal/wire"
)

func execute(t *testing.T, f *fleettest.Fleet, sql string) {
	t.Helper()
	_, err := f.DB.Exec(t.Context(), sql)
	require.NoError(t, err)
}

func TestTheOverviewSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	f, redis := newFleet(t), redistest.Start(t)
	replica := f.Start(fleettest.Settings{"GRANT_REDIS_URL": redis.URL(), "GRANT_REDIS_TIMEOUT": "5s"})
	later := time.Now().Add(5 * time.Hour).Format(time.RFC3339)
	for i := range 37 {
		f.Publish(client.Live, "registration", fmt.Sprintf(`{"uid":%d}`, 20001+i))
		f.Publish(client.Live, "purchase", fmt.Sprintf(`{"order_id":"S%d","uid":20001,"item_id":10,"deliver_at":%q}`, i, later))
	}
	f.AwaitAcked()
	execute(t, f, `insert into grantworker.grant_counts (minute, backend, events)
		select date_trunc('minute', now()) - n * interval '1 minute', 0, 400 + (250 * sin(n / 7.0))::int + n * 37 % 90 from generate_series(0, 59) n`)
	b := newBrowser(t)
	b.signIn(replica.URL)
	b.await("#verdict", "All is well")
	require.Equal(t, []string{"37", "0"}, []string{b.text("#scheduled"), b.text("#parked")})
	require.Equal(t, "30", b.evaluate[string](`document.querySelector("meta[http-equiv=refresh]").content`))
	b.inspect("overview-well")

	b.press("#pause")
	b.fill("#what", "10")
	b.press("#preview")
	b.fill("#what", "11")
	b.fill("#note", "Wrong price in the shop")
	b.press("#confirm")
	require.Contains(t, b.text("#previewed"), `item 11, "Festival lantern"`, "what was not previewed is previewed, not done")
	require.Empty(t, f.Rows(`select item_id from grantworker.pauses`))
	b.inspect("pause")
	b.press("#confirm")
	require.Contains(t, b.text("#done"), "Paused item 11")
	f.Publish(client.Live, "purchase", `{"order_id":"A1","uid":20002,"item_id":11}`, `{"order_id":"A2","uid":20003}`)
	f.AwaitAcked()
	b.press(".brand")
	require.Contains(t, b.text(".pause"), "Festival lantern (item 11) is paused: Wrong price in the shop")
	require.Contains(t, b.text("#verdict"), "1 parked event needs a person")
	require.Regexp(t, `Need a person\s+1(?s:.*)Go on by themselves\s+1(?s:.*)Scheduled\s+37`, b.text("#waiting"))
	b.inspect("overview-held")
	b.press(".pause .button")
	b.fill("#note", "The price is right again")
	b.press("#confirm")
	f.AwaitRows(`select id from grantworker.parked_events where reason = 'paused'`)

	// The results' stream takes nothing more, and the result that waits for it is made old.
	limit := func(name string, change func(*jetstream.StreamConfig)) {
		stream, err := f.JS.Stream(t.Context(), name)
		require.NoError(t, err)
		settings := stream.CachedInfo().Config
		change(&settings)
		_, err = f.JS.UpdateStream(t.Context(), settings)
		require.NoError(t, err)
	}
	limit(f.Namespace.ResultStream(), func(c *jetstream.StreamConfig) { c.MaxBytes = 1 })
	f.Publish(client.Live, "purchase", `{"order_id":"A3","uid":20002,"item_id":10}`)
	f.AwaitAcked()
	execute(t, f, `update grantworker.outbox set created_at = now() - interval '12 minutes'`)
	// Nothing is trimmed from a stream that is not the workers' own.
	limit(f.Namespace.Stream(), func(c *jetstream.StreamConfig) { c.MaxBytes = 1 << 20; delete(c.Metadata, wire.OwnedKey) })
	for err := error(nil); err == nil; {
		_, err = f.JS.Publish(t.Context(), f.Namespace.Subject(client.Live, "registration"), []byte(`{"uid":20001}`+strings.Repeat(" ", 8<<10)))
	}
	b.press(".brand")
	redis.Crash()
	b.await("#verdict", "Redis is away")
	require.Regexp(t, `^Something is wrong\s+The stream of events is full, so new orders are being refused(?s:.*)The outbox is stuck`, b.text("#verdict"))
	require.Contains(t, b.evaluate[string](`document.querySelector("#verdict a").href`), "runbook.md#stream-nearly-full")
	require.Regexp(t, `^\d problems · Overview`, b.evaluate[string](`document.title`))
	b.inspect("overview-wrong")
}
