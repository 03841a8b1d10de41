package lock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// A hold is the keys that one call took. It lasts as long as it has holders:
// that call, calls that re-entered it, and the scopes around them.
type hold struct {
	table *table
	keys  []string
	lease *lease // nil if Redis has none of the keys
	// exclusive is whether Redis granted every key. Like the fields above, it
	// does not change once the hold has a holder.
	exclusive bool

	mu      sync.Mutex
	holders []*holder
	lost    bool
}

// A holder is a running call or an open scope, and the context that it gives out.
type holder struct {
	context.Context
	cancel  context.CancelCauseFunc
	parent  *holder
	isScope bool

	mu    sync.Mutex // taken before a hold's
	holds []*hold
	ended bool
}

type holderKey struct{}

func newHolder(ctx context.Context) *holder {
	r := new(holder)
	r.parent, _ = ctx.Value(holderKey{}).(*holder)
	r.Context, r.cancel = context.WithCancelCause(ctx)
	return r
}

// Value lets calls made under r find it.
func (r *holder) Value(key any) any {
	if key == (holderKey{}) {
		return r
	}
	return r.Context.Value(key)
}

// reenter makes r a holder of h, if r runs under one of h's holders.
func (r *holder) reenter(h *hold) bool {
	if r.parent == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	for outer := r; outer != nil; outer = outer.parent {
		if slices.Contains(h.holders, outer) {
			r.link(h)
			return true
		}
	}
	return false
}

// keep makes r a holder of h, unless r has ended.
func (r *holder) keep(h *hold) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	if !r.ended {
		r.link(h)
	}
}

// link needs both mutexes.
func (r *holder) link(h *hold) {
	if !slices.Contains(h.holders, r) {
		h.holders = append(h.holders, r)
		r.holds = append(r.holds, h)
	}
	if h.lost {
		r.cancel(ErrLeaseLost)
	}
}

// own completes a call's acquisition: r holds h, and the scopes around r hold
// all that r does.
func (r *holder) own(h *hold) {
	if len(h.keys) > 0 {
		r.keep(h)
	}
	if h.lease != nil {
		h.lease.start()
	}
	for outer := r.parent; outer != nil; outer = outer.parent {
		if outer.isScope {
			for _, held := range r.holds {
				outer.keep(held)
			}
		}
	}
}

// end gives up r's holds, last first, and releases those that no one else keeps.
func (r *holder) end() {
	r.mu.Lock()
	holds := r.holds
	r.holds, r.ended = nil, true
	r.mu.Unlock()
	r.cancel(nil)

	for _, h := range slices.Backward(holds) {
		h.mu.Lock()
		h.holders = slices.DeleteFunc(h.holders, func(other *holder) bool { return other == r })
		last := len(h.holders) == 0
		h.mu.Unlock()
		if last {
			h.release(r)
		}
	}
}

// release frees Redis first, so that a waiter in this process finds it free.
func (h *hold) release(ctx context.Context) {
	if h.lease != nil {
		h.lease.release(ctx)
	}
	v := visit{table: h.table}
	defer v.end()
	for _, key := range slices.Backward(h.keys) {
		v.free(key)
	}
}

// lose tells h's holders that its lease is gone.
func (h *hold) lose() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lost = true
	for _, r := range h.holders {
		r.cancel(ErrLeaseLost)
	}
}

// explain adds a lost lease to err, which would otherwise say only "context canceled".
func explain(ctx context.Context, err error) error {
	if err != nil && errors.Is(context.Cause(ctx), ErrLeaseLost) && !errors.Is(err, ErrLeaseLost) {
		return fmt.Errorf("%w: %w", ErrLeaseLost, err)
	}
	return err
}
