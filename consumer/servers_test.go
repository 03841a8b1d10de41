package consumer_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/consumer"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/store"
)

func TestAnOldPostgresIsRefusedAndNotMigrated(t *testing.T) {
	t.Parallel()
	f := fleettest.On(t, servertest.Database(t), servertest.NATS(t))
	version := f.Rows(`select current_setting('server_version')`)[0]
	newTap(t, f, "GRANT_DATABASE_URL").reword("server_version\x00"+version[:2], "server_version\x0013")
	require.ErrorIs(t, exits(t, f.Launch()), store.ErrOldPostgres)
	require.Empty(t, f.Rows(`select nspname from pg_namespace where nspname = 'grantworker'`))
}

func TestAnOldNATSIsRefusedWhereItLosesEvents(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	link, running := newTap(t, f, "GRANT_NATS_URL"), f.Conn.ConnectedServerVersion()[:5]
	pretend := func(field, version string) { link.reword(`"`+field+`":"`+running, `"`+field+`":"`+version) }
	pretend("version", "2.9.1")
	require.ErrorContains(t, exits(t, f.Launch()), "must be 2.10 or later")
	pretend("version", "2.10.")
	f.Start().Stop()

	sourced := must(f.JS.Stream(t.Context(), f.Namespace.Stream())).CachedInfo().Config
	sourced.Sources, sourced.Duplicates = []*jetstream.StreamSource{{Name: "ORDERS"}}, 0
	must(f.JS.UpdateStream(t.Context(), sourced))
	for _, server := range []string{"version", "_nats.ver"} { // the one that the replica talks to, and the stream's leader
		pretend(server, "2.12.")
		require.ErrorContains(t, exits(t, f.Launch()), "needs NATS 2.14")
	}
	pretend("version", "2.14.")
	f.Start().Stop()

	sourced.Duplicates = time.Minute
	must(f.JS.UpdateStream(t.Context(), sourced))
	require.ErrorContains(t, exits(t, f.Launch()), "duplicate_window must be 0")
}

func declareResults(t *testing.T, f *fleettest.Fleet, retention jetstream.RetentionPolicy) {
	must(f.JS.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: f.Namespace.ResultStream(), Subjects: []string{f.Namespace.ResultSubject("*", "*")}, Retention: retention,
	}))
}

func TestResultsWithInterestRetentionAreRefused(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	declareResults(t, f, jetstream.InterestPolicy)
	err := exits(t, f.Launch())
	require.ErrorIs(t, err, consumer.ErrUnsafe)
	require.ErrorContains(t, err, "RESULTS: its settings can lose events: retention must not be interest")
}

func TestAReplicaThatStartsWhileTheResultsAreAwayGrants(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	declareResults(t, f, jetstream.LimitsPolicy)
	link := newTap(t, f, "GRANT_NATS_URL")
	// Requests about that stream go where nobody answers, as when its server is down.
	link.divert("INFO."+f.Namespace.ResultStream(), "GONE."+f.Namespace.ResultStream())
	f.Start(impatient)
	publish(f, purchases("o", 5, 1))
	f.AwaitAcked()
	require.NotEqual(t, []string{"0"}, f.Rows(outboxCount))

	link.toServer.Store(nil)
	fleettest.Await(t, func(c *assert.CollectT) { require.Len(c, results(t, f), 5) })
}

func TestAnOldRedisOnlyDegrades(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	newTap(t, f, "GRANT_REDIS_URL").divert("keepttl", "unknown")
	r := f.Start()
	awaitProbe(t, r, 200, "running degraded")
	publish(f, purchases("o", 5, 1))
	f.AwaitRows(rowCount, "5")
}
