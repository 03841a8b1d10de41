package consumer

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

func TestLastBeforeSparesEveryYoungerMessageAcrossGaps(t *testing.T) {
	t.Parallel()
	conn, err := nats.Connect(servertest.NATS(t))
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"s.*"}})
	require.NoError(t, err)
	stored := map[uint64]time.Time{}
	for seq := uint64(1); seq <= 20; seq++ {
		_, err := js.Publish(t.Context(), "s.x", nil)
		require.NoError(t, err)
		msg, err := stream.GetMsg(t.Context(), seq)
		require.NoError(t, err)
		if stored[seq] = msg.Time; seq%5 < 2 {
			require.NoError(t, stream.DeleteMsg(t.Context(), seq))
			delete(stored, seq)
		}
	}
	_, err = stream.Info(t.Context())
	require.NoError(t, err)

	for _, cutoff := range stored {
		last, err := lastBefore(t.Context(), stream, cutoff)
		require.NoError(t, err)
		for seq, at := range stored {
			require.Equal(t, at.Before(cutoff), seq <= last, "message %d", seq)
		}
	}
}
