package main

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

func TestLateBuyersArePaidBack(t *testing.T) {
	f := fleettest.New(t, "")
	f.Start()
	f.Start()
	c, err := client.New(f.Conn, client.Options{Namespace: f.Namespace})
	require.NoError(t, err)
	sell := func(item int64, buyers int) string {
		ctx, cancel := context.WithTimeout(t.Context(), fleettest.Patience)
		defer cancel()
		var out strings.Builder
		require.NoError(t, run(ctx, &out, c, item, buyers))
		require.Equal(t, buyers, strings.Count(out.String(), "\n"), out.String())
		return out.String()
	}
	first := sell(3, 12)
	require.Equal(t, 2, strings.Count(first, "paid back, sold_out"))
	owners := f.Rows(`select uid from grantworker.user_backpack`)
	require.Len(t, owners, 10)
	for _, uid := range owners {
		require.Contains(t, first, uid+": delivered")
	}
	require.Equal(t, 3, strings.Count(sell(3, 3), "paid back, sold_out"))
	require.Contains(t, sell(999, 1), "the catalog has no item 999")
}

func TestNoOrderIsPaidBackTwice(t *testing.T) {
	var out strings.Builder
	s := &shop{out: &out, open: map[string]bool{"late": true, "reinstated": true, "refunded": true}, allClosed: func() {}}
	require.NoError(t, s.granted(t.Context(), grants.Result{BusinessID: "reinstated", Revision: 2}))
	require.NoError(t, s.revoked(t.Context(), grants.Result{BusinessID: "refunded", Revision: 2}))
	for _, order := range []string{"late", "reinstated", "refunded"} {
		for _, id := range []string{"_refused", "_refused", "_refused_3"} {
			require.NoError(t, s.refused(t.Context(), grants.Result{ID: order + id, BusinessID: order, Reason: grants.SoldOut}))
		}
	}
	require.Equal(t, 1, strings.Count(out.String(), "paid back"), out.String())
}
