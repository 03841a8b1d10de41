package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// lastingPurchases are the standard work, where every row gets an end of its own.
func lastingPurchases(r *rig, n int) *workload {
	r.catalog = strings.NewReplacer("Gem,", "Gem, lasts: 30d,", "Rename card,", "Rename card, lasts: 30d,").Replace(catalog)
	w := purchases(r, n)
	w.holds = `remaining = quantity and valid_until = created_at + interval '720 hours'`
	return w
}

// massEnding gives the spenders -file-rows gifts of one gem, which all end at one instant. Half
// of the users spend and the others are read. If midway, that instant comes halfway through
// the run, and otherwise long after it.
func massEnding(midway bool) measurer {
	return func(ctx context.Context, r *rig) (sample, error) {
		end := time.Now().Add(24 * time.Hour).Truncate(time.Second)
		t, err := r.giveGifts(ctx, end)
		if err != nil {
			return sample{}, err
		}
		// The database's clock is set forward, so that the time which loading takes does not matter.
		due := end
		if midway {
			due = time.Now().Add(r.duration / 2).Truncate(time.Millisecond)
		}
		if _, err := r.db.Exec(ctx, fmt.Sprintf(`create or replace function grantworker.now() returns timestamptz language sql stable parallel safe
			return statement_timestamp() + make_interval(secs => %f)`, end.Sub(due).Seconds())); err != nil {
			return sample{}, err
		}
		spends := t.spends(spendConnections, func(r *rig, n int) int { return anySpender(r, n) | 1 })
		mixed := load{spendConnections, func(n int) request {
			if n%2 == 0 {
				return spends.next(n)
			}
			read := readBackpack(firstUID+1+(anySpender(r, n)-firstUID)&^1, grantsPerSpender*gemsPerGrant)
			if read.want += "}"; time.Now().Before(due) {
				read.want = `"remaining":`
			}
			return read
		}}
		var times []time.Duration
		s, err := r.timed(ctx, "requests", func() (_ int, err error) {
			began := time.Now()
			times, err = mixed.while(ctx, r, func(int) bool { return time.Since(began) < r.duration })
			return len(times), err
		})
		if err != nil {
			return sample{}, err
		}
		s.slowestMS = slices.Max(times).Seconds() * 1e3
		if err := t.check(ctx); err != nil {
			return sample{}, err
		}
		return s, r.checkAll(ctx, `grantworker.ledger where purpose = 'use' and drawn_source = 4`, `settled_at < '`+end.Format(time.RFC3339)+`'`)
	}
}

func (r *rig) giveGifts(ctx context.Context, end time.Time) (*till, error) {
	t, err := r.openWallets(ctx, false)
	if err != nil {
		return nil, err
	}
	w := newWorkload("campaign").inBulk(1000)
	for i := range r.fileRows {
		w.events = append(w.events, fmt.Appendf(nil, `{"campaign":"gift%d","uid":%d,"item_id":%d,"valid_until":%q}`,
			i/spenders, firstUID+i%spenders, gem, end.Format(time.RFC3339)))
	}
	if err := r.deliver(ctx, w); err != nil {
		return nil, err
	}
	if err := r.checkAll(ctx, `(select count(valid_until) from grantworker.user_backpack) gifts`, "count = "+strconv.Itoa(r.fileRows)); err != nil {
		return nil, err
	}
	if err := r.execute(ctx, runDatabase, "vacuum analyze"); err != nil {
		return nil, err
	}
	return t, r.quiesce(ctx)
}
