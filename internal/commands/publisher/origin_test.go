package publisher

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Whatever parses gives one origin for each event, and survives being copied again.
func FuzzOrigins(f *testing.F) {
	f.Add("17 live 12 13 bulk 14*200", uint16(202))
	f.Add("17 live 1*99999999999", uint16(1))
	f.Add("17 4", uint16(1))
	f.Fuzz(func(t *testing.T, header string, events uint16) {
		origins := parseOrigins(header, int(events))
		if origins == nil {
			return
		}
		require.Len(t, origins, int(events))
		raws := make([]rawEvent, len(origins))
		for i, o := range origins {
			raws[i].origin = o
		}
		require.Equal(t, origins, parseOrigins(formatOrigins(raws), len(raws)))
	})
}

func TestOriginsMustMatchTheEvents(t *testing.T) {
	require.Equal(t, []origin{{17, "live", 2}, {17, "bulk", 5}, {17, "bulk", 5}}, parseOrigins("17 live 2 bulk 5*2", 3))
	require.Nil(t, parseOrigins("17 live 2 bulk 5*2", 2))
	require.Nil(t, parseOrigins("17 live 2 bulk 5*2", 4))
}
