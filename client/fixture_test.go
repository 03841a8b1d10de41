package client_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/servers"
)

const (
	patience = time.Minute
	poll     = 10 * time.Millisecond
)

// fixture is a NATS server of the test's own, and an unrestricted connection.
type fixture struct {
	testing.TB
	server *servers.NATS
	conn   *nats.Conn
	js     jetstream.JetStream
}

func start(t testing.TB, config string) *fixture {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "nats.conf")
	require.NoError(t, os.WriteFile(file, []byte("server_name: test\n"+config), 0o600))
	server, err := servers.StartNATS(t.Context(), servers.NATSOptions{Dir: dir, ConfigFile: file})
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	f := &fixture{TB: t, server: server}
	f.conn = f.connect()
	f.js, err = jetstream.New(f.conn)
	require.NoError(t, err)
	return f
}

// startRestricted adds a user who has only the given permissions, and returns
// their connection too.
func startRestricted(t testing.TB, publish, subscribe string) (*fixture, *nats.Conn) {
	f := start(t, `no_auth_user: admin
		authorization { users: [{user: admin, password: admin},
			{user: shop, password: shop, permissions: {publish: [`+publish+`], subscribe: [`+subscribe+`]}}] }`)
	return f, f.connect(nats.UserInfo("shop", "shop"))
}

func (f *fixture) connect(opts ...nats.Option) *nats.Conn {
	conn, err := nats.Connect(f.server.URL(), append(opts, nats.MaxReconnects(-1), nats.ReconnectWait(poll), nats.Timeout(patience),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	require.NoError(f, err)
	f.Cleanup(conn.Close)
	return conn
}

func newClient(t testing.TB, conn *nats.Conn, opts client.Options) *client.Client {
	c, err := client.New(conn, opts)
	require.NoError(t, err)
	return c
}

func (f *fixture) client() *client.Client { return newClient(f, f.conn, client.Options{}) }

// stream creates the stream of events, unless config names another.
func (f *fixture) stream(config jetstream.StreamConfig) jetstream.Stream {
	if config.Name == "" {
		config.Name, config.Subjects = "GRANTS", []string{"grants.live.*", "grants.bulk.*"}
	}
	config.Discard = jetstream.DiscardNew
	stream, err := f.js.CreateStream(f.Context(), config)
	require.NoError(f, err)
	return stream
}

func (f *fixture) messages(stream jetstream.Stream) []*jetstream.RawStreamMsg {
	info, err := stream.Info(f.Context())
	require.NoError(f, err)
	messages := make([]*jetstream.RawStreamMsg, info.State.Msgs)
	for i := range messages {
		messages[i], err = stream.GetMsg(f.Context(), uint64(i+1))
		require.NoError(f, err)
	}
	return messages
}

// events reads a stream as the worker would, and requires every event to be sound.
func (f *fixture) events(stream jetstream.Stream) (events []grants.Event) {
	for _, m := range f.messages(stream) {
		_, typ, _ := strings.CutLast(m.Subject, ".")
		events = grants.AppendMessage(events, typ, m.Data)
	}
	for i := range events {
		require.Empty(f, events[i].Flaw)
		events[i].Payload = nil
	}
	return events
}

func order(n int) client.Purchase {
	return client.Purchase{OrderID: "A" + strconv.Itoa(n), UID: "20001", Items: []client.Item{{ID: 1}}}
}

func orders(n int) []client.Event {
	events := make([]client.Event, n)
	for i := range events {
		events[i] = order(i)
	}
	return events
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// exampleServer stands in for a NATS server on which a worker has created the
// streams and refused one order.
func exampleServer() (url string, stop func()) {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	server := must(servers.StartNATS(ctx, servers.NATSOptions{Dir: dir}))
	conn := must(nats.Connect(server.URL()))
	defer conn.Close()
	js := must(jetstream.New(conn))
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "GRANTS", Subjects: []string{"grants.live.*", "grants.bulk.*"}}))
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "GRANT_RESULTS", Subjects: []string{"grants.results.>"}}))
	must(js.Publish(ctx, "grants.results.refused.purchase", []byte(`{"results":[{"business_id":"A1002","reason":"sold_out"}]}`)))
	return server.URL(), func() { server.Stop(); _ = os.RemoveAll(dir) }
}

func exampleClient() (c *client.Client, stop func()) {
	url, stopServer := exampleServer()
	conn := must(nats.Connect(url))
	return must(client.New(conn, client.Options{})), func() { conn.Close(); stopServer() }
}
