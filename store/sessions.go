package store

import (
	"context"
	"crypto/sha256"
	"time"
)

// Sessions of the console are kept here, so that signing out of one replica
// signs out of all. Only a hash of the cookie is stored.

func sessionDigest(cookie string) []byte {
	digest := sha256.Sum256([]byte(cookie))
	return digest[:]
}

// OpenSession records a session, and forgets those that have expired.
func (s *Store) OpenSession(ctx context.Context, cookie string, lifetime time.Duration) error {
	return s.pipeline(ctx, txOptions{access: unruled}, func(_ context.Context, t *tx) error {
		t.queued.Queue(`delete from grantworker.console_sessions where expires_at < now()`)
		t.queued.Queue(`insert into grantworker.console_sessions (digest, expires_at) values ($1, now() + $2::interval)`, sessionDigest(cookie), lifetime)
		return nil
	})
}

// SessionIsOpen reports whether a session has neither expired nor been closed.
func (s *Store) SessionIsOpen(ctx context.Context, cookie string) (open bool, err error) {
	err = s.pipeline(ctx, txOptions{access: snapshot}, func(_ context.Context, t *tx) error {
		t.queueRows(`select expires_at > now() from grantworker.console_sessions where digest = $1`,
			[]any{sessionDigest(cookie)}, []any{&open}, func() error { return nil })
		return nil
	})
	return open, err
}

// CloseSession ends a session, if there is one.
func (s *Store) CloseSession(ctx context.Context, cookie string) error {
	return s.pipeline(ctx, txOptions{access: unruled}, func(_ context.Context, t *tx) error {
		t.queued.Queue(`delete from grantworker.console_sessions where digest = $1`, sessionDigest(cookie))
		return nil
	})
}
