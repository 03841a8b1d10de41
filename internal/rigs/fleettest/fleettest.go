// Package fleettest runs replicas inside a test, on real servers. The test
// binary's TestMain must call [servertest.Main].
package fleettest

import (
	"crypto/rand"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
)

// Patience bounds every wait. It is generous, for a loaded machine.
const Patience = 90 * time.Second

// Settings are GRANT_ variables. An empty value unsets one.
type Settings map[string]string

// Fleet is a database, a NATS server and a Redis namespace for replicas to share.
type Fleet struct {
	// Settings are what each replica starts with.
	Settings  Settings
	Namespace client.Namespace
	Store     *store.Store
	DB        *pgxpool.Pool
	Conn      *nats.Conn
	JS        jetstream.JetStream

	t testing.TB
}

// New returns a fleet with no replicas yet, whose database has the catalog; ""
// stands for the example catalog.
func New(t testing.TB, catalogYAML string) *Fleet {
	t.Helper()
	f := On(t, servertest.Database(t), servertest.NATS(t))
	require.NoError(t, f.Store.Migrate(t.Context(), nil))
	storetest.Apply(t, f.Store, catalogYAML)
	return f
}

// On returns a fleet on the given servers, and leaves them as they are.
func On(t testing.TB, databaseURL, natsURL string) *Fleet {
	t.Helper()
	f := &Fleet{t: t, Namespace: client.Namespace("t" + rand.Text()[:8]), Store: storetest.Connect(t, databaseURL, store.Options{})}
	f.Settings = Settings{
		"GRANT_DATABASE_URL": databaseURL, "GRANT_NATS_URL": natsURL, "GRANT_REDIS_URL": servertest.Redis(t),
		"GRANT_NAMESPACE": string(f.Namespace), "GRANT_HTTP_ADDR": "127.0.0.1:0", "GRANT_LOG_FORMAT": "text",
		"GRANT_DATABASE_POOL_SIZE": "8",
	}
	var err error
	f.DB, err = pgxpool.New(t.Context(), databaseURL)
	require.NoError(t, err)
	t.Cleanup(f.DB.Close)
	f.Conn, err = nats.Connect(natsURL, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond), nats.RetryOnFailedConnect(true))
	require.NoError(t, err)
	t.Cleanup(f.Conn.Close)
	f.JS, err = jetstream.New(f.Conn)
	require.NoError(t, err)
	return f
}

// Await waits until the assertions hold.
func Await(t testing.TB, assertions func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, assertions, Patience, 20*time.Millisecond)
}

// Publish sends each body as one message, and waits for the stream to confirm them.
func (f *Fleet) Publish(lane client.Lane, typ string, bodies ...string) {
	f.t.Helper()
	futures := make([]jetstream.PubAckFuture, len(bodies))
	for i, body := range bodies {
		var err error
		futures[i], err = f.JS.PublishAsync(f.Namespace.Subject(lane, typ), []byte(body), jetstream.WithStallWait(Patience))
		require.NoError(f.t, err)
	}
	for _, future := range futures {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			require.NoError(f.t, err)
		}
	}
}

// Unacked is how many messages the lane has still to ack, or -1 if NATS does not say.
func (f *Fleet) Unacked(lane client.Lane) int {
	stream, err := f.JS.Stream(f.t.Context(), f.Namespace.Stream())
	if err != nil {
		return -1
	}
	consumer, err := stream.Consumer(f.t.Context(), lane.Consumer())
	if err != nil {
		return -1
	}
	// The consumer's count of pending messages can lag behind a publish, so the
	// stream is asked whether anything is left to deliver.
	info := consumer.CachedInfo()
	_, err = stream.GetMsg(f.t.Context(), info.Delivered.Stream+1, jetstream.WithGetMsgSubject(f.Namespace.Subject(lane, ">")))
	if info.NumPending == 0 && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return -1
	}
	return int(info.NumPending) + info.NumAckPending
}

// AwaitAcked waits until everything published has been acked.
func (f *Fleet) AwaitAcked() {
	f.t.Helper()
	Await(f.t, func(t *assert.CollectT) {
		for _, lane := range client.Lanes() {
			require.Zero(t, f.Unacked(lane), "unacked on the %s lane", lane)
		}
	})
}

// Rows runs a query of one column, and returns its values as text.
func (f *Fleet) Rows(sql string) []string {
	f.t.Helper()
	rows, _ := f.DB.Query(f.t.Context(), "select coalesce(v::text, '') from ("+sql+") q (v)") // the error comes with the rows
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(f.t, err)
	return values
}

// AwaitRows waits until [Fleet.Rows] returns the wanted values.
func (f *Fleet) AwaitRows(sql string, want ...string) {
	f.t.Helper()
	Await(f.t, func(t *assert.CollectT) { require.Equal(t, append([]string{}, want...), f.Rows(sql), sql) })
}
