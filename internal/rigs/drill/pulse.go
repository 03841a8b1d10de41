package drill

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

const pulseEvery = 100 * time.Millisecond

// pulse sends a purchase down each lane ten times a second, and watches for
// them in Postgres. That there is always work makes a stall measurable.
type pulse struct {
	mu   sync.Mutex
	sent map[workload.Key]*workload.Boundary
	// settled is, for each lane, the number of pulses in Postgres at the last
	// look, and looked is when that look began.
	settled []int
	looked  time.Time
	longest time.Duration
}

// sendPulses tries each pulse once, so some are never confirmed.
func (r *rig) sendPulses(ctx context.Context) {
	p := &r.pulse
	p.sent = map[workload.Key]*workload.Boundary{}
	var sending sync.WaitGroup
	defer sending.Wait()
	for n := 0; backoff.Sleep(ctx, pulseEvery); n++ {
		for _, lane := range workload.Lanes {
			message, key, boundary := workload.Pulse(lane, n)
			p.sent[key] = boundary
			sending.Go(func() {
				ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tryTimeout)
				defer cancel()
				_, err := r.nats.js.Publish(ctx, message.Subject, message.Body)
				boundary.Unconfirmed = err != nil
			})
		}
	}
}

func (r *rig) watchPulses(ctx context.Context) {
	p := &r.pulse
	moved := slices.Repeat([]time.Time{time.Now()}, len(workload.Lanes))
	watcher := pulseWatcher{database: &r.postgres}
	defer watcher.close()
	for backoff.Sleep(ctx, pollEvery) {
		began := time.Now()
		counts := watcher.count(ctx)
		p.mu.Lock()
		for i := range moved {
			p.longest = max(p.longest, time.Since(moved[i]))
			if counts != nil && p.settled != nil && counts[i] > p.settled[i] {
				moved[i] = time.Now()
			}
		}
		if counts != nil {
			p.settled, p.looked = counts, began
		}
		p.mu.Unlock()
	}
}

// awaitBoth waits until each lane has committed something since the call.
func (p *pulse) awaitBoth(ctx context.Context) error {
	called := time.Now()
	var before []int
	return await(ctx, "both lanes to settle something", func(context.Context) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.looked.Before(called) {
			return errors.New("Postgres does not answer")
		}
		if before == nil {
			before = p.settled
		}
		for i, lane := range workload.Lanes {
			if p.settled[i] <= before[i] {
				return errors.New("the " + lane + " lane is stalled")
			}
		}
		return nil
	})
}

// pulseWatcher is a connection that follows the primary.
type pulseWatcher struct {
	database *database
	conn     *pgx.Conn
}

// count returns nil while Postgres is away.
func (w *pulseWatcher) count(ctx context.Context) []int {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	if url := w.database.url(); w.conn == nil || w.conn.IsClosed() || w.conn.Config().ConnString() != url {
		w.close()
		if w.conn, _ = pgx.Connect(ctx, url); w.conn == nil {
			return nil
		}
	}
	counts := make([]int, len(workload.Lanes))
	for i, lane := range workload.Lanes {
		const sql = `select count(*) from grantworker.receipts where source = 3 and business_id between $1 and $1 || '~'`
		if w.conn.QueryRow(ctx, sql, pgx.QueryExecModeExec, workload.PulsePrefix(lane)).Scan(&counts[i]) != nil {
			return nil
		}
	}
	return counts
}

func (w *pulseWatcher) close() {
	if w.conn != nil {
		_ = w.conn.Close(context.Background())
	}
}
