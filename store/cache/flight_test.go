package cache

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/internal/rigs/redistest"
)

// pending is a Get whose load has read its value and not yet returned it.
type pending struct {
	loadCtx context.Context
	release chan struct{}
	done    chan error
}

func startLoad(t *testing.T, ctx context.Context, c *Cache, key, value string) *pending {
	p := &pending{release: make(chan struct{}), done: make(chan error, 1)}
	started := make(chan context.Context)
	go func() {
		_, err := c.Get(ctx, key, func(ctx context.Context) ([]byte, error) {
			started <- ctx
			select {
			case <-p.release:
				return []byte(value), nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		})
		p.done <- err
	}()
	select {
	case p.loadCtx = <-started:
	case err := <-p.done:
		require.Fail(t, "the Get ran no load", "error: %v", err)
	}
	return p
}

func (p *pending) finish(t *testing.T) {
	close(p.release)
	require.NoError(t, <-p.done)
}

// join adds n callers to the one load in progress, and returns the wait for
// them all to get want.
func join(t *testing.T, c *Cache, key, want string, n int) (wait func() error) {
	var group errgroup.Group
	for range n {
		group.Go(func() error {
			value, err := c.Get(t.Context(), key, func(context.Context) ([]byte, error) { return nil, errors.New("loaded twice") })
			if err == nil && string(value) != want {
				return fmt.Errorf("got %q", value)
			}
			clear(value) // it is this caller's own
			return err
		})
	}
	redistest.Eventually(t, "the callers join", func() bool {
		c.flights.mu.Lock()
		defer c.flights.mu.Unlock()
		for _, f := range c.flights.byLease {
			return f.callers == n+1
		}
		return false
	})
	return group.Wait
}

func testSharedLoad(t *testing.T, c, _ *Cache) {
	first := startLoad(t, t.Context(), c, "a", "value")
	wait := join(t, c, "a", "value", 10)
	first.finish(t)
	require.NoError(t, wait())
	require.Empty(t, c.flights.byLease)
}

func testOvertakenLoad(t *testing.T, c, peer *Cache) {
	for key, invalidate := range map[string]func(){
		"one": func() { peer.Invalidate(t.Context(), "one") },
		"all": func() { peer.InvalidateAll(t.Context()) },
	} {
		older, old := startLoad(t, t.Context(), peer, key, "old"), startLoad(t, t.Context(), c, key, "old")
		invalidate()
		older.finish(t)
		require.Equal(t, "new", get(t, c, key, "new"), "it neither joins an old load nor reads its fill")
		old.finish(t)
		require.Equal(t, "new", get(t, peer, key, "loaded again"), "an old load does not overwrite")
	}
}

func testCancellation(t *testing.T, c, _ *Cache) {
	ctx, cancel := context.WithCancel(t.Context())
	first := startLoad(t, ctx, c, "a", "value")
	wait := join(t, c, "a", "value", 1)
	cancel()
	require.ErrorIs(t, <-first.done, context.Canceled)
	require.NoError(t, first.loadCtx.Err())
	close(first.release)
	require.NoError(t, wait())

	ctx, cancel = context.WithCancel(t.Context())
	alone := startLoad(t, ctx, c, "b", "value")
	cancel()
	require.ErrorIs(t, <-alone.done, context.Canceled)
	require.Error(t, alone.loadCtx.Err(), "no one is left to want it")
	require.Equal(t, "next", get(t, c, "b", "next"))
}

func testPanic(t *testing.T, c, _ *Cache) {
	defer func() {
		require.Contains(t, fmt.Sprint(recover()), "boom")
		require.Equal(t, "value", get(t, c, "a", "value"))
	}()
	_, _ = c.Get(t.Context(), "a", func(context.Context) ([]byte, error) { panic("boom") })
}

func testFreshness(t *testing.T, c, peer *Cache) {
	const writes = 150
	var committed, announced atomic.Int64
	group, ctx := errgroup.WithContext(t.Context())
	for _, reader := range []*Cache{c, c, peer} {
		group.Go(func() error {
			for floor := int64(0); floor < writes; {
				floor = announced.Load()
				value, err := reader.Get(ctx, "a", func(context.Context) ([]byte, error) {
					return strconv.AppendInt(nil, committed.Load(), 10), nil
				})
				if version, _ := strconv.ParseInt(string(value), 10, 64); err != nil || version < floor {
					return errors.Join(err, fmt.Errorf("read version %q after %d was announced", value, floor))
				}
			}
			return nil
		})
	}
	for range writes {
		version := committed.Add(1)
		peer.Invalidate(ctx, "a")
		announced.Store(version)
	}
	require.NoError(t, group.Wait())
}
