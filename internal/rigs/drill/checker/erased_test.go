package checker_test

import (
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/drill/checker"
	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

func TestATraceOfAnErasedUserIsFound(t *testing.T) {
	r, leaver := storetest.New(t, ""), workload.NewLeaver(1)
	db, err := pgx.Connect(t.Context(), r.URL)
	require.NoError(t, err)
	defer db.Close(t.Context())
	wrong := func() checker.Finding {
		state := checker.NewState()
		require.NoError(t, state.ReadDatabase(t.Context(), db))
		return checker.Check(new(workload.Script), state).Wrong
	}
	for _, plant := range []struct{ table, row, trace string }{
		{"users", `values ('1', $1, 'key')`, leaver.Requests[1].Name},
		{"run_outcomes", `values (now(), 1, 'run', 'granted', '', array['order ' || $1])`, leaver.UID},
		{"dismissed_events", `values ('', now(), 'like', 'like', null, null, 'malformed', '', convert_to('{"uid":"' || $1, 'UTF8'))`, leaver.UID},
	} {
		require.Zero(t, wrong())
		_, err := db.Exec(t.Context(), `insert into grantworker.`+plant.table+` `+plant.row, plant.trace)
		require.NoError(t, err)
		require.Contains(t, strings.Join(wrong().Examples, "\n"), "an erased user has left a trace in "+plant.table)
		r.Exec(`delete from grantworker.` + plant.table)
	}
}
