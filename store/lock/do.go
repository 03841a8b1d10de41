package lock

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Do runs fn holding all of keys, and returns what fn returns. If it cannot get
// them all it keeps none, fn does not run, and the error matches
// [ErrNotObtained] (and the context's error, if that ended the wait),
// [ErrUnavailable] or [ErrInvalidKeys]. If fn fails after its lease was lost,
// the error also matches [ErrLeaseLost].
//
// Keys may repeat and come in any order. They are released when fn returns or
// panics, even if ctx has ended; inside a [Scope], when the scope ends.
func Do[T any](ctx context.Context, l *Locker, keys []string, wait Wait, fn func(context.Context) (T, error)) (T, error) {
	r := newHolder(ctx)
	defer r.end()
	if err := l.acquire(r, keys, wait); err != nil {
		var zero T
		return zero, err
	}
	value, err := fn(r)
	return value, explain(r, err)
}

// Wrap returns fn locked on prefix+key for each key of its argument. Keep only
// the result, and no caller can skip the lock.
func Wrap[A, T any](l *Locker, prefix string, keys func(A) []string, wait Wait, fn func(context.Context, A) (T, error)) func(context.Context, A) (T, error) {
	return func(ctx context.Context, arg A) (T, error) {
		names := slices.Clone(keys(arg))
		// The prefix would hide a blank key.
		if err := validate(names); err != nil {
			var zero T
			return zero, err
		}
		for i := range names {
			names[i] = prefix + names[i]
		}
		return Do(ctx, l, names, wait, func(ctx context.Context) (T, error) { return fn(ctx, arg) })
	}
}

func (l *Locker) acquire(r *holder, keys []string, wait Wait) error {
	if len(keys) == 0 {
		return fmt.Errorf("%w: there are none; name at least one", ErrInvalidKeys)
	}
	if err := validate(keys); err != nil {
		return err
	}
	if r.Err() != nil {
		return notObtained(r, keys...)
	}
	keys = slices.Clone(keys)
	slices.Sort(keys)
	keys = slices.Compact(keys)

	h := &hold{table: l.table, keys: keys[:0]}
	if err := l.takeAll(r, h, keys, budget{wait: wait, start: time.Now()}); err != nil {
		h.release(r)
		return err
	}
	r.own(h)
	return nil
}

func (l *Locker) takeAll(r *holder, h *hold, keys []string, b budget) error {
	for _, key := range keys {
		v := visit{table: l.table}
		owner := v.take(key, h, 0).owner
		if v.end(); owner != h {
			if r.reenter(owner) {
				continue
			}
			if b.spent() || !l.table.queue(r, key, h, b) {
				return notObtained(r, key)
			}
		}
		h.keys = append(h.keys, key)
	}
	if l.remote == nil || len(h.keys) == 0 {
		return nil
	}
	return l.remote.obtainAll(r, h, b)
}
