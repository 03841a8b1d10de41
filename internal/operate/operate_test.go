package operate_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

// newFleet has a store that is patient enough for a loaded machine.
func newFleet(t *testing.T, catalogYAML string) *fleettest.Fleet {
	t.Helper()
	f := fleettest.New(t, catalogYAML)
	f.Store = storetest.Connect(t, f.Settings["GRANT_DATABASE_URL"], store.Options{Timeout: fleettest.Patience})
	return f
}

var ada = action.Operator{Name: "ada", Note: "testing"}

// many decodes n events from a format in which %[1]d counts from 1.
func many(n int, format string) []grants.Event {
	events := make([]grants.Event, n)
	for i := range events {
		events[i] = grants.Decode("", fmt.Appendf(nil, format, i+1))
	}
	return events
}

func settle(t testing.TB, s *store.Store, events []grants.Event) []grants.Verdict {
	t.Helper()
	verdicts, err := s.Settle(t.Context(), events)
	require.NoError(t, err)
	return verdicts
}

func TestPrintable(t *testing.T) {
	require.Equal(t, `宝石 "a" \x1b[2J\n\u009b\u202e\xff`, operate.Printable("宝石 \"a\" \x1b[2J\n\u009b\u202e\xff"))
}
