package consumer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
)

func FuzzAckSubjectReadsAsTheLibraryDoes(f *testing.F) {
	f.Add("GRANTS", int64(1798859045000000001), uint64(0), uint8(0))
	f.Add("7", int64(1798859045000000001), uint64(10), uint8(1))
	f.Add("_", int64(1), uint64(0), uint8(2))
	f.Add("...", int64(5), uint64(3), uint8(3))
	f.Fuzz(func(t *testing.T, name string, storedAt int64, pending uint64, format uint8) {
		readAckSubject(name) // whatever it is, without a panic

		name = strings.ReplaceAll(name, ".", "-")
		subject := fmt.Sprintf("%[1]s.%[1]s.1.2.3.%d.%d", name, max(storedAt, 0), pending)
		if format > 0 {
			subject = "domain.hash." + subject + strings.Repeat(".9", int(format)-1)
		}
		msg := &nats.Msg{Reply: "$JS.ACK." + subject, Sub: new(nats.Subscription)}
		want, err := msg.Metadata()
		require.NoError(t, err)
		sequence, at, more := readAckSubject(msg.Reply)
		require.Equal(t, want.Sequence.Stream, sequence)
		require.Equal(t, want.Timestamp, at)
		require.Equal(t, want.NumPending > 0, more)
	})
}
