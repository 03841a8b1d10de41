package lock

import (
	"container/list"
	"context"
	"hash/maphash"
	"sync"
)

// table records which keys are taken in this process.
type table struct {
	seed   maphash.Seed
	shards []shard
}

type shard struct {
	mu      sync.Mutex
	entries map[string]entry
	// waiters has a list of *waiter for each key that has been waited for. It is
	// apart from entries so that freeing the others takes no look-up.
	waiters map[string]*list.List
}

type entry struct {
	owner *hold
	index int // where the owner's caller first named the key
}

type waiter struct {
	hold  *hold
	ready chan struct{}
}

func newTable(shards int) *table {
	return &table{seed: maphash.MakeSeed(), shards: make([]shard, shards)}
}

func (t *table) shard(key string) *shard {
	if len(t.shards) == 1 {
		return &t.shards[0]
	}
	return &t.shards[maphash.String(t.seed, key)%uint64(len(t.shards))]
}

// A visit keeps a shard locked from one key to the next, which spares a batch most
// of the locking. It must be ended.
type visit struct {
	table *table
	at    *shard
	keys  int
}

// keysPerVisit bounds how long a visit keeps other callers waiting.
const keysPerVisit = 256

// shard returns the key's shard, locked.
func (v *visit) shard(key string) *shard {
	if s := v.table.shard(key); s != v.at || v.keys == keysPerVisit {
		v.end()
		s.mu.Lock()
		v.at = s
	}
	v.keys++
	return v.at
}

func (v *visit) end() {
	if v.at != nil {
		v.at.mu.Unlock()
	}
	v.at, v.keys = nil, 0
}

// take gives key to h if it is free, and returns the key's entry either way.
func (v *visit) take(key string, h *hold, index int) entry {
	s := v.shard(key)
	e, taken := s.entries[key]
	if !taken {
		e = entry{owner: h, index: index}
		s.put(key, e)
	}
	return e
}

// queue waits in line for key, and reports whether h got it.
func (t *table) queue(ctx context.Context, key string, h *hold, b budget) bool {
	s := t.shard(key)
	s.mu.Lock()
	if _, taken := s.entries[key]; !taken {
		s.put(key, entry{owner: h})
		s.mu.Unlock()
		return true
	}
	if s.waiters == nil {
		s.waiters = make(map[string]*list.List)
	}
	if s.waiters[key] == nil {
		s.waiters[key] = list.New()
	}
	line := s.waiters[key]
	w := &waiter{hold: h, ready: make(chan struct{})}
	place := line.PushBack(w)
	s.mu.Unlock()

	if await(ctx, b, w.ready) {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	line.Remove(place)
	return s.entries[key].owner == h // it may have been handed over as the wait ended
}

// free hands key to its first waiter, or forgets it.
func (v *visit) free(key string) {
	s := v.shard(key)
	waiters := s.waiters[key]
	if waiters == nil || waiters.Len() == 0 {
		delete(s.entries, key)
		delete(s.waiters, key)
		return
	}
	next, _ := waiters.Remove(waiters.Front()).(*waiter)
	s.put(key, entry{owner: next.hold})
	close(next.ready)
}

func (s *shard) put(key string, e entry) {
	if s.entries == nil {
		s.entries = make(map[string]entry)
	}
	s.entries[key] = e
}
