package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store/lock"
)

const (
	// userLockWait outlasts the lease of a replica that died with the lock.
	userLockWait = 10 * time.Second
	// userLocks is the class of the advisory locks on users ("user").
	userLocks = "1970496882"
	// requestTries bounds how often a request may lose to a refund, or to
	// another user's claim on its name or key.
	requestTries = 5
)

// ErrKeyReused means that the caller has used the key for another request.
var ErrKeyReused = errors.New("the key was used for another request")

// Request is one caller's attempt to spend for one user. Its first answer is
// kept under Caller and Key, and every repeat gets that answer.
type Request struct {
	Caller, Key string
	UID         string
}

// Answer is what became of a request. It is stored as JSON, by these field names.
type Answer struct {
	Denial grants.Denial `json:"denial,omitempty"`
	ItemID int64         `json:"item_id"`
	// Remaining is what the user had of the item afterwards.
	Remaining int64 `json:"remaining"`
	// Repeated means that the answer was given before, and nothing was spent now.
	Repeated bool `json:"-"`
}

// once runs decide under the user's lock, unless the key has an answer already.
// asked says what the request is, apart from its user.
func (s *Store) once(ctx context.Context, r Request, asked string, decide func(context.Context, *tx) (Answer, error)) (Answer, error) {
	fingerprint := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s", r.UID, asked))
	return lock.Do(ctx, s.locker, []string{"user:" + r.UID}, lock.Within(userLockWait), func(ctx context.Context) (a Answer, err error) {
		for range requestTries {
			err = s.transact(ctx, txOptions{access: shared}, func(ctx context.Context, t *tx) error {
				a, err = t.answer(ctx, r, fingerprint[:16], decide)
				return err
			})
			if !raced(err) {
				break
			}
		}
		return a, err
	})
}

func (t *tx) answer(ctx context.Context, r Request, fingerprint []byte, decide func(context.Context, *tx) (Answer, error)) (a Answer, err error) {
	if err := t.needCatalog(); err != nil {
		return a, err
	}
	// The lock in Redis only keeps those who wait from holding a connection each.
	t.queued.Queue(`select pg_advisory_xact_lock(`+userLocks+`, hashtext($1))`, r.UID)
	var first []byte
	t.queueRows(`select fingerprint, answer from grantworker.requests where caller = $1 and request_key = $2`,
		[]any{r.Caller, r.Key}, []any{&first, &a}, func() error { return nil })
	if err := t.flush(ctx); err != nil {
		return a, err
	}
	switch {
	case first == nil:
		if a, err = decide(ctx, t); err != nil {
			return a, err
		}
		t.queued.Queue(`insert into grantworker.requests (caller, request_key, fingerprint, answer) values ($1, $2, $3, $4)`,
			r.Caller, r.Key, fingerprint, a)
	case bytes.Equal(first, fingerprint):
		a.Repeated = true
		t.queueStandbyWait()
	default:
		return Answer{}, ErrKeyReused
	}
	if a.Denial == "" {
		// Also for a repeat, since the first replica may have died right after its commit.
		t.changedUsers = append(t.changedUsers, r.UID)
	}
	return a, nil
}
