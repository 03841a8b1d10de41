package servertest_test

import (
	"os"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

func TestEachDatabaseIsEmpty(t *testing.T) {
	for range 4 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			conn, err := pgx.Connect(t.Context(), servertest.Database(t))
			require.NoError(t, err)
			defer conn.Close(t.Context())
			_, err = conn.Exec(t.Context(), "create table only_mine ()")
			require.NoError(t, err)
		})
	}
}

func TestRedisAnswers(t *testing.T) {
	opts, err := redis.ParseURL(servertest.Redis(t))
	require.NoError(t, err)
	client := redis.NewClient(opts)
	defer client.Close()
	require.NoError(t, client.Ping(t.Context()).Err())
}

func TestEachNATSIsPrivateAndRoomy(t *testing.T) {
	for _, name := range []string{"A", "B"} {
		conn, err := nats.Connect(servertest.NATS(t))
		require.NoError(t, err)
		t.Cleanup(conn.Close)
		js, err := jetstream.New(conn)
		require.NoError(t, err)
		// On one server, the second stream's subject would overlap the first's.
		_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{"same"}, MaxBytes: 500 << 30})
		require.NoError(t, err)
	}
}
