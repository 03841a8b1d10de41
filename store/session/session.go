// Package session keeps the console's sessions in Postgres, so that signing out of
// one replica signs out of all. Only a hash of the cookie is stored.
package session

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

func digestOf(cookie string) []byte {
	digest := sha256.Sum256([]byte(cookie))
	return digest[:]
}

// Open records a session, and forgets those that have expired.
func Open(ctx context.Context, s *store.Store, cookie string, lifetime time.Duration) error {
	return s.DB.Run(ctx, pg.Options{Access: pg.Unlocked}, func(t *pg.Tx) error {
		t.Queue(`delete from grantworker.console_sessions where expires_at < now()`)
		t.Queue(`insert into grantworker.console_sessions (digest, expires_at) values ($1, now() + $2::interval)`, digestOf(cookie), lifetime)
		return nil
	})
}

// IsOpen reports whether a session has neither expired nor been closed.
func IsOpen(ctx context.Context, s *store.Store, cookie string) (open bool, err error) {
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		t.QueueRows(`select expires_at > now() from grantworker.console_sessions where digest = $1`,
			[]any{digestOf(cookie)}, []any{&open}, nil)
		return nil
	})
	return open, err
}

// Close ends a session, if there is one.
func Close(ctx context.Context, s *store.Store, cookie string) error {
	return s.DB.Run(ctx, pg.Options{Access: pg.Unlocked}, func(t *pg.Tx) error {
		t.Queue(`delete from grantworker.console_sessions where digest = $1`, digestOf(cookie))
		return nil
	})
}
