package admin_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

// Another database may have had the stream in between.
func TestTakingAStreamBackPutsItsAcksInDoubt(t *testing.T) {
	t.Parallel()
	r, created := storetest.New(t, ""), time.Now().Truncate(time.Second)
	read := func() admin.Mark {
		mark, err := admin.ReadMark(t.Context(), r.Store, created, "live")
		require.NoError(t, err)
		return mark
	}
	_, err := admin.SaveMark(t.Context(), r.Store, read())
	require.NoError(t, err)
	require.False(t, read().Interrupted)

	binding := report.Binding{Stream: "GRANTS", Since: created, Servers: []string{"nats://here"}}
	require.NoError(t, admin.Bind(t.Context(), r.Store, admin.Rebinding{To: binding}, func() error { return nil }))
	require.True(t, read().Interrupted)
}
