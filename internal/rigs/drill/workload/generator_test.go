package workload

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func all(seed uint64, events int) (messages []Message) {
	for g := New(seed, events); g.Left() > 0; {
		messages = append(messages, g.Take(time.Unix(0, 0)))
	}
	return messages
}

func TestSeedAndSizeDecideTheEvents(t *testing.T) {
	for _, events := range []int{1, 63, 64, 65, 20_000} {
		messages, lines := all(1, events), 0
		for _, m := range messages {
			lines += 1 + bytes.Count(bytes.TrimSpace(m.Body), []byte("\n"))
		}
		require.Equal(t, events, lines)
		require.Equal(t, messages, all(1, events))
	}
	require.NotEqual(t, all(1, 100), all(2, 100))
}

func TestEveryTypeTravelsAloneAndPackedOnBothLanes(t *testing.T) {
	type form struct {
		subject string
		packed  bool
	}
	seen := map[form]bool{}
	for _, m := range all(1, 20_000) {
		seen[form{m.Subject, m.Events > 1}] = true
	}
	for _, lane := range Lanes {
		for _, typ := range []string{"purchase", "refund", "refund_reversal", "registration", "like", "campaign", "checkin", "quest"} {
			require.True(t, seen[form{subject(lane, typ), false}] && seen[form{subject(lane, typ), true}], subject(lane, typ))
		}
	}
}
