package cache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
)

// flights are the loads in progress, by lease. Unlike singleflight, a load is
// cancelled when its last caller leaves, and its panic goes to its callers
// instead of ending the process.
type flights struct {
	mu      sync.Mutex
	byLease map[entry]*flight
}

type flight struct {
	callers int // guarded by flights.mu
	cancel  context.CancelFunc

	done     chan struct{}
	value    []byte
	err      error
	panicked error
}

var errLoadExited = errors.New("cache: the load ended its goroutine without returning")

func (fs *flights) share(ctx context.Context, lease entry, load func(context.Context) ([]byte, error)) ([]byte, error) {
	f := fs.join(ctx, lease, load)
	defer fs.leave(lease, f)
	select {
	case <-f.done:
		if f.panicked != nil {
			panic(f.panicked)
		}
		return bytes.Clone(f.value), f.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (fs *flights) join(ctx context.Context, lease entry, load func(context.Context) ([]byte, error)) *flight {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.byLease[lease]
	if f == nil || f.failed() {
		f = &flight{done: make(chan struct{}), err: errLoadExited}
		ctx, f.cancel = context.WithCancel(context.WithoutCancel(ctx))
		if fs.byLease == nil {
			fs.byLease = make(map[entry]*flight)
		}
		fs.byLease[lease] = f
		go f.run(ctx, load)
	}
	f.callers++
	return f
}

func (fs *flights) leave(lease entry, f *flight) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f.callers--; f.callers > 0 {
		return
	}
	f.cancel()
	if fs.byLease[lease] == f {
		delete(fs.byLease, lease)
	}
}

func (f *flight) run(ctx context.Context, load func(context.Context) ([]byte, error)) {
	defer close(f.done)
	defer func() {
		if p := recover(); p != nil {
			f.panicked = fmt.Errorf("cache: the load panicked: %v\n\n%s", p, debug.Stack())
		}
	}()
	f.value, f.err = load(ctx)
}

func (f *flight) failed() bool {
	select {
	case <-f.done:
		return f.err != nil
	default:
		return false
	}
}
