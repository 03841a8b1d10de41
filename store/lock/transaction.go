package lock

import (
	"context"
	"time"
)

const rollbackTimeout = 5 * time.Second

// Scope marks the extent of a transaction. A lock taken under the returned
// context, from any Locker, is held until end is called, which the caller does
// after the commit or rollback. Where scopes nest, as savepoints do, it is held
// until all of them have ended.
//
// The context is cancelled by end, and earlier, with the cause [ErrLeaseLost],
// if one of its locks is lost. Like a transaction, a scope is for one goroutine
// at a time. Calling end again does nothing.
func Scope(ctx context.Context) (scoped context.Context, end func()) {
	r := newHolder(ctx)
	r.isScope = true
	return r, r.end
}

// Tx is a transaction as [Transact] needs it. A pgx.Tx is one.
type Tx interface {
	Commit(ctx context.Context) error
	Rollback(ctx context.Context) error
}

// Transact locks keys as [Do] does, begins a transaction, runs fn in its
// [Scope], commits, and only then unlocks. It rolls back instead if fn fails or
// panics, or if the context has ended or the lease is lost by the time fn returns.
func Transact[X Tx, T any](ctx context.Context, l *Locker, keys []string, wait Wait, begin func(context.Context) (X, error), fn func(context.Context, X) (T, error)) (T, error) {
	return Do(ctx, l, keys, wait, func(ctx context.Context) (T, error) {
		ctx, end := Scope(ctx)
		defer end()
		value, err := transact(ctx, begin, fn)
		return value, explain(ctx, err)
	})
}

func transact[X Tx, T any](ctx context.Context, begin func(context.Context) (X, error), fn func(context.Context, X) (T, error)) (T, error) {
	var zero T
	tx, err := begin(ctx)
	if err != nil {
		return zero, err
	}
	committed := false
	defer func() {
		if !committed {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
			defer cancel()
			_ = tx.Rollback(ctx) // the failure that led here is the one to report
		}
	}()
	value, err := fn(ctx, tx)
	if err != nil {
		return zero, err
	}
	if err := ctx.Err(); err != nil {
		return zero, err
	}
	if err := tx.Commit(ctx); err != nil {
		return zero, err
	}
	committed = true
	return value, nil
}
