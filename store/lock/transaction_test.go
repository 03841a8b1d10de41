package lock_test

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/store/lock"
)

func testScope(t *testing.T, l, rival *lock.Locker) {
	ctx, end := lock.Scope(t.Context())
	under(t, ctx, l, keys("a"), func(ctx context.Context) {
		under(t, ctx, l, keys("b"), func(context.Context) {})
	})
	require.NoError(t, l.DoFree(ctx, keys("c"), func(context.Context, lock.Claim) error { return nil }))
	under(t, ctx, l, keys("a", "b", "c"), func(context.Context) {})
	requireBusy(t, rival, "a", "b", "c")
	end()
	occupy(t, l, "a")
	end()
	requireBusy(t, rival, "a")

	under(t, context.WithoutCancel(ctx), l, keys("d"), func(context.Context) {})
	requireFree(t, rival, "b", "c", "d")
}

func testNestedScopes(t *testing.T, l, rival *lock.Locker) {
	outer, endOuter := lock.Scope(t.Context())
	inner, endInner := lock.Scope(outer)
	under(t, inner, l, keys("a"), func(context.Context) {})
	endInner()
	requireBusy(t, rival, "a")
	endOuter()
	requireFree(t, rival, "a")
}

func testScopeOutlivesCall(t *testing.T, l, rival *lock.Locker) {
	var end func()
	under(t, t.Context(), l, keys("a"), func(ctx context.Context) {
		ctx, end = lock.Scope(context.WithoutCancel(ctx))
		under(t, ctx, l, keys("a"), func(context.Context) {})
	})
	requireBusy(t, rival, "a")
	end()
	requireFree(t, rival, "a")
}

// steps is a transaction that reports what is done to it.
type steps func(ctx context.Context, step string) error

func (s steps) Commit(ctx context.Context) error   { return s(ctx, "commit") }
func (s steps) Rollback(ctx context.Context) error { return s(ctx, "rollback") }

func testTransact(t *testing.T, l, rival *lock.Locker) {
	failure := errors.New("failure")
	for _, c := range []struct {
		fault string
		steps []string
		err   error
	}{
		{"", keys("begin", "work", "commit"), nil},
		{"begin", keys("begin"), failure},
		{"work", keys("begin", "work", "rollback"), failure},
		{"commit", keys("begin", "work", "commit", "rollback"), failure},
		{"cancel", keys("begin", "work", "rollback"), context.Canceled},
		{"panic", keys("begin", "work", "rollback"), nil},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		var seen []string
		tx := steps(func(ctx context.Context, step string) error {
			require.NoError(t, ctx.Err(), step)
			requireBusy(t, rival, "outer")
			if seen = append(seen, step); step != "begin" {
				requireBusy(t, rival, "inner")
			}
			if step == c.fault {
				return failure
			}
			return nil
		})
		run := func() {
			value, err := lock.Transact(ctx, l, keys("outer"), lock.NoWait,
				func(ctx context.Context) (steps, error) { return tx, tx(ctx, "begin") },
				func(ctx context.Context, tx steps) (int, error) {
					under(t, ctx, l, keys("inner"), func(context.Context) {})
					err := tx(ctx, "work")
					switch c.fault {
					case "cancel":
						cancel()
					case "panic":
						panic("boom")
					}
					return 7, err
				})
			require.ErrorIs(t, err, c.err)
			require.Equal(t, err == nil, value == 7)
		}
		if c.fault == "panic" {
			require.PanicsWithValue(t, "boom", run)
		} else {
			run()
		}
		cancel()
		require.Equal(t, c.steps, seen, c.fault)
		requireFree(t, rival, "outer", "inner")
	}
}

func TestTransactLosesNoUpdateInPostgres(t *testing.T) {
	t.Parallel()
	pool, err := pgxpool.New(t.Context(), servertest.Database(t))
	require.NoError(t, err)
	defer pool.Close()
	_, err = pool.Exec(t.Context(), "create table counter as select 0 as n")
	require.NoError(t, err)

	l := lock.NewLocal(lock.LocalOptions{})
	var group errgroup.Group
	for range 30 {
		group.Go(func() error {
			_, err := lock.Transact(t.Context(), l, keys("counter"), lock.Forever, pool.Begin, func(ctx context.Context, tx pgx.Tx) (n int, err error) {
				if err = tx.QueryRow(ctx, "select n from counter").Scan(&n); err == nil {
					_, err = tx.Exec(ctx, "update counter set n = $1", n+1)
				}
				return n, err
			})
			return err
		})
	}
	require.NoError(t, group.Wait())
	var n int
	require.NoError(t, pool.QueryRow(t.Context(), "select n from counter").Scan(&n))
	require.Equal(t, 30, n)
}
