package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// A drain times a contender through a backlog, from the first delivery to the
// last ack, so that nobody's start-up counts.
type drain struct {
	work          recipe
	beside        recipe // a second backlog, on the other lane
	large         bool   // on the large table
	replay        bool   // every event has been settled once already
	erasures      int    // so many other users have been erased, and an event discarded
	cluster       bool   // on three NATS servers that sync every write
	extraReplicas int
	withoutRedis  bool
	redisSignal   syscall.Signal // sent to Redis as the work begins
}

func (d drain) measure(ctx context.Context, r *rig) (sample, error) {
	r.withoutRedis = d.withoutRedis
	if d.cluster {
		if err := r.startNATS(ctx, 3); err != nil {
			return sample{}, err
		}
	}
	n := r.events
	if !r.full {
		n = max(n/r.trial.who.share, 1000)
	}
	w := d.work(r, n)
	cutShort := n < r.events
	n = len(w.events)
	if err := d.fill(ctx, r, w); err != nil {
		return sample{}, err
	}
	lanes := []string{w.lane}
	if d.beside != nil {
		other := d.beside(r, r.events)
		if err := r.publish(ctx, other); err != nil {
			return sample{}, err
		}
		lanes, n = append(lanes, other.lane), n+len(other.events)
		maps.Copy(w.rows, other.rows)
	}
	idle, err := r.consumerInfo(ctx, w.lane)
	if err != nil {
		return sample{}, err
	}
	if err := r.startWorkers(1 + d.extraReplicas); err != nil {
		return sample{}, err
	}
	if err := poll(ctx, time.Millisecond, func() (bool, error) {
		info, err := r.consumerInfo(ctx, w.lane)
		return info.Delivered.Consumer > idle.Delivered.Consumer, err
	}); err != nil {
		return sample{}, err
	}
	s, err := r.timed(ctx, "events", func() (int, error) {
		if d.redisSignal != 0 {
			r.onClose(r.redis.Crash) // A hung Redis would hold up the worker's exit.
			if err := syscall.Kill(r.redis.PID(), d.redisSignal); err != nil {
				return 0, err
			}
		}
		for _, lane := range lanes {
			if err := r.awaitDrained(ctx, lane); err != nil {
				return 0, err
			}
		}
		return n, nil
	})
	if err != nil {
		return sample{}, err
	}
	s.partial = cutShort
	return s, r.checkRows(ctx, w)
}

func (d drain) fill(ctx context.Context, r *rig, w *workload) error {
	grants := 0
	if d.large {
		grants = r.large
	}
	if err := r.createDatabase(ctx, grants, w.stock[lantern]); err != nil {
		return err
	}
	if err := r.createStream(ctx); err != nil {
		return err
	}
	if w.prepare != nil {
		if err := r.startReadyWorker(ctx); err != nil {
			return err
		}
		err := w.prepare(ctx)
		if r.stopWorkers(); err != nil {
			return err
		}
		if err := r.execute(ctx, runDatabase, "vacuum analyze"); err != nil {
			return err
		}
	}
	if d.erasures > 0 {
		if err := r.eraseOthers(ctx, d.erasures); err != nil {
			return err
		}
	}
	if d.replay {
		if err := r.settle(ctx, w); err != nil {
			return err
		}
	}
	if err := r.publish(ctx, w); err != nil {
		return err
	}
	return r.quiesce(ctx)
}

// eraseOthers erases users whom no workload names, and discards an order whose id lies among the workload's.
func (r *rig) eraseOthers(ctx context.Context, n int) error {
	var uids []byte
	for i := range n {
		uids = fmt.Appendln(uids, firstUID+users+i)
	}
	list := filepath.Join(r.scratch, "erased.txt")
	if err := os.WriteFile(list, uids, 0o600); err != nil {
		return err
	}
	if _, err := r.command(ctx, runDatabase, "grantworker", "user", "erase", "--file", list, "--reason", "bench", "--yes"); err != nil {
		return err
	}
	return r.execute(ctx, runDatabase, `insert into grantworker.dismissed_events (digest, type, source, business_id, uid, reason, detail, payload)
		values (decode(md5('discarded'), 'hex'), 'purchase', 'purchase', '`+orderID(r.events/2)+`x', '1', 'unknown_item', '', '')`)
}

// settle publishes w and lets a worker drain it, untimed.
func (r *rig) settle(ctx context.Context, w *workload) error {
	if err := r.publish(ctx, w); err != nil {
		return err
	}
	return r.settleBacklog(ctx, w.lane)
}
