package wire_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/wire"
)

func TestAHeaderCanOnlyMakeEventsOlder(t *testing.T) {
	five, nine := time.UnixMicro(5), time.UnixMicro(9)
	for header, want := range map[string][]int64{
		wire.FormatReceived([]time.Time{five, five, nine}): {5, 5, 9},
		"5 101 9223372036854775807":                        {5, 100, 100},

		"": {100, 100, 100}, "5 9": {100, 100, 100}, "5*99999999999": {100, 100, 100}, "-5*3": {100, 100, 100}, "5*x 5*3": {100, 100, 100},
	} {
		var got []int64
		for _, e := range wire.AppendEvents(nil, "like", []byte("{}\n{}\n{}"), nats.Header{wire.ReceivedHeader: {header}}, time.UnixMicro(100)) {
			got = append(got, e.ReceivedAt.UnixMicro())
		}
		require.Equal(t, want, got, header)
	}
}
