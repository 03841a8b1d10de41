// Package session keeps the console's sessions and sent forms in Postgres, so that
// every replica knows of them. Only a hash of the cookie is stored.
package session

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// ID is enough to end a session, but not to use it.
type ID string

// IDOf returns the id of a cookie's session.
func IDOf(cookie string) ID {
	digest := sha256.Sum256([]byte(cookie))
	return ID(hex.EncodeToString(digest[:]))
}

// Open records a session. It forgets those that have expired, and forms as old as they.
func Open(ctx context.Context, s *store.Store, id ID, lifetime time.Duration) error {
	return write(ctx, s, func(t *pg.Tx) {
		t.Queue(`delete from grantworker.console_sessions where expires_at < now()`)
		t.Queue(`delete from grantworker.console_forms where sent_at < now() - $1::interval`, lifetime)
		t.Queue(`insert into grantworker.console_sessions (digest, expires_at) values (decode($1, 'hex'), now() + $2::interval)`, string(id), lifetime)
	})
}

// IsOpen reports whether a session has neither expired nor been closed.
func IsOpen(ctx context.Context, s *store.Store, id ID) (open bool, err error) {
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		t.QueueRows(`select expires_at > now() from grantworker.console_sessions where digest = decode($1, 'hex')`,
			[]any{string(id)}, []any{&open}, nil)
		return nil
	})
	return open, err
}

// Close ends a session, if there is one.
func Close(ctx context.Context, s *store.Store, id ID) error {
	return write(ctx, s, func(t *pg.Tx) {
		t.Queue(`delete from grantworker.console_sessions where digest = decode($1, 'hex')`, string(id))
	})
}

func write(ctx context.Context, s *store.Store, queue func(*pg.Tx)) error {
	return s.DB.Run(ctx, pg.Options{Access: pg.Unlocked}, func(t *pg.Tx) error { queue(t); return nil })
}
