package lock

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/bsm/redislock"
)

// A lease is a hold's keys in Redis. Timers renew it, so that short work
// starts no goroutine.
type lease struct {
	remote *remote
	hold   *hold
	groups []*redislock.Lock
	// expires counts from before the request, so it is never later than Redis's own.
	expires time.Time

	mu       sync.Mutex
	renewal  *time.Timer
	released bool
}

// start schedules the first renewal, for when a third of the lease has gone.
func (s *lease) start() {
	s.schedule(time.Until(s.expires) - s.remote.lease*2/3)
}

func (s *lease) schedule(delay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.released {
		s.renewal = time.AfterFunc(delay, s.renew)
	}
}

func (s *lease) renew() {
	m := s.remote
	if !m.bestEffort {
		if time.Now().After(s.expires) {
			s.hold.lose()
			return
		}
		// The holder must hear on time even if Redis hangs.
		defer time.AfterFunc(time.Until(s.expires), s.hold.lose).Stop()
	}
	asked := time.Now()
	switch err := s.refresh(); {
	case err == nil:
		s.expires = asked.Add(m.lease)
		s.start()
	case m.bestEffort:
		s.schedule(m.lease / 3)
	case errors.Is(err, ErrLeaseLost):
		s.hold.lose()
	default:
		s.schedule(min(m.lease/10, time.Until(s.expires)))
	}
}

// refresh extends every group that is still whole.
func (s *lease) refresh() error {
	var lost error
	for _, group := range s.groups {
		err := s.remote.breaker.Force(context.Background(), func(ctx context.Context) error {
			err := group.Refresh(ctx, s.remote.lease, nil)
			if errors.Is(err, redislock.ErrNotObtained) {
				lost = ErrLeaseLost
				return nil
			}
			return err
		})
		if err != nil {
			return errors.Join(lost, err)
		}
	}
	return lost
}

// release gives the keys back. It reports nothing: the work is done, and keys
// that it fails to delete expire within the lease.
func (s *lease) release(ctx context.Context) {
	s.mu.Lock()
	s.released = true
	if s.renewal != nil {
		s.renewal.Stop()
	}
	s.mu.Unlock()

	if s.remote.skipped() {
		go s.delete(ctx) // Redis may only have been slow, but the caller does not wait to see
		return
	}
	s.delete(ctx)
}

func (s *lease) delete(ctx context.Context) {
	for _, group := range slices.Backward(s.groups) {
		err := s.remote.breaker.Force(ctx, func(ctx context.Context) error {
			return unless(group.Release(ctx), redislock.ErrLockNotHeld)
		})
		if err != nil {
			return
		}
	}
}
