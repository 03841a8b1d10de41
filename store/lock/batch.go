package lock

import (
	"context"
)

// Claim says which keys [Locker.DoFree] took.
type Claim struct {
	busy      []bool // nil if none is
	contended int
	exclusive bool
}

// Busy reports whether someone else holds keys[i]. Repeats of a key get the
// same answer.
func (c Claim) Busy(i int) bool { return c.busy != nil && c.busy[i] }

// Contended is the number of indexes that are busy.
func (c Claim) Contended() int { return c.contended }

// Exclusive reports whether Redis granted the keys. It is false when they are
// held within this process only: on the local backend, or with Redis away.
func (c Claim) Exclusive() bool { return c.exclusive }

func (c *Claim) markBusy(i, of int) {
	if c.busy == nil {
		c.busy = make([]bool, of)
	}
	c.busy[i] = true
	c.contended++
}

// DoFree takes those of keys that are free, without waiting, and runs fn, even
// if that is none of them. Keys may repeat. Re-entry, scopes and release work as
// in [Do]. Only [ErrInvalidKeys] (a blank key, or too many) and [ErrUnavailable]
// keep fn from running.
//
// Under heavy contention from other processes, a free key may be reported busy.
func (l *Locker) DoFree(ctx context.Context, keys []string, fn func(ctx context.Context, got Claim) error) error {
	if err := validate(keys); err != nil {
		return err
	}
	r := newHolder(ctx)
	defer r.end()
	got, err := l.claim(r, keys)
	if err != nil {
		return err
	}
	return explain(r, fn(r, got))
}

func (l *Locker) claim(r *holder, keys []string) (Claim, error) {
	const notTaken = -1
	got := Claim{exclusive: l.remote != nil && !l.remote.skipped()}
	h := &hold{table: l.table, keys: make([]string, 0, len(keys))}
	places := make([]int32, len(keys)) // of each key in h.keys
	var refused map[string]struct{}    // so that a key freed meanwhile stays busy for its repeats
	v := visit{table: l.table}
	for i, key := range keys {
		places[i] = notTaken
		if _, again := refused[key]; again {
			got.markBusy(i, len(keys))
			continue
		}
		switch e := v.take(key, h, len(h.keys)); {
		case e.owner == h:
			places[i] = int32(e.index)
			if e.index == len(h.keys) {
				h.keys = append(h.keys, key)
			}
		case r.reenter(e.owner):
			got.exclusive = got.exclusive && e.owner.exclusive
		default:
			if refused == nil {
				refused = make(map[string]struct{})
			}
			refused[key] = struct{}{}
			got.markBusy(i, len(keys))
		}
	}
	v.end()

	if l.remote != nil && len(h.keys) > 0 {
		elsewhere, err := l.remote.obtainFree(r, h)
		if err != nil {
			h.release(r)
			return Claim{}, err
		}
		got.exclusive = got.exclusive && h.exclusive
		if elsewhere != nil {
			for i, place := range places {
				if place != notTaken && elsewhere[place] {
					got.markBusy(i, len(keys))
				}
			}
			h.drop(elsewhere)
		}
	}
	r.own(h)
	return got, nil
}

// drop frees the marked keys, which must not pass for held on re-entry.
func (h *hold) drop(marked []bool) {
	kept, v := h.keys[:0], visit{table: h.table}
	defer v.end()
	for i, key := range h.keys {
		if marked[i] {
			v.free(key)
		} else {
			kept = append(kept, key)
		}
	}
	h.keys = kept
}
