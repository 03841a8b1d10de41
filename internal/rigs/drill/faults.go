package drill

import (
	"bytes"
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/drill/link"
	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// target is what a fault strikes. Faults on different targets may overlap.
type target int

const (
	onWorker target = iota
	onPostgres
	onTables
	onRedis
	onNATS
	targets
)

// timing is what is measured when a fault strikes alone.
type timing int

const (
	untimed timing = iota
	resume
	takeover
)

// kind is a kind of fault.
type kind struct {
	name   string
	target target
	// strike returns once the target is back, and repair, if any, undoes the rest.
	strike func(*rig, context.Context, fault) error
	repair func(*rig, context.Context) error
	timing timing
	// seconds is about how long it takes. Slow kinds strike only a few times.
	seconds float64
	slow    bool
}

const consumerDeleted = "consumer-deleted"

var kinds = []kind{
	{name: "worker-killed", target: onWorker, strike: (*rig).killWorker, repair: (*rig).reviveWorkers, timing: takeover, seconds: 1},
	{name: "worker-stopped", target: onWorker, strike: (*rig).stopWorker, repair: (*rig).reviveWorkers, seconds: 1.5},
	{name: "worker-frozen", target: onWorker, strike: (*rig).freezeWorker, seconds: 12, slow: true},
	{name: "postgres-crashed", target: onPostgres, strike: (*rig).crashPostgres, timing: resume, seconds: 3, slow: true},
	{name: "postgres-cut", target: onPostgres, strike: (*rig).cutPostgres, timing: resume, seconds: 0.5},
	{name: "postgres-black-holed", target: onPostgres, strike: (*rig).blackHolePostgres, timing: resume, seconds: 3, slow: true},
	{name: "commit-reply-dropped", target: onPostgres, strike: (*rig).dropCommitReplies, seconds: 0.5},
	{name: "failover", target: onPostgres, strike: (*rig).failOver, repair: (*rig).rebuildStandby, timing: resume, seconds: 6, slow: true},
	{name: "failover-after-partition", target: onPostgres, strike: (*rig).partitionAndFailOver, repair: (*rig).rebuildStandby, seconds: 12, slow: true},
	{name: "postgres-link-slow", target: onPostgres, strike: (*rig).slowPostgresLink, seconds: 2, slow: true},
	{name: "rows-slow", target: onTables, strike: (*rig).slowRows, seconds: 7, slow: true},
	{name: "stock-locked", target: onTables, strike: (*rig).lockStock, seconds: 4, slow: true},
	{name: "backpack-locked", target: onTables, strike: (*rig).lockBackpack, seconds: 4, slow: true},
	{name: "redis-killed", target: onRedis, strike: (*rig).killRedis, seconds: 0.7},
	{name: "redis-flushed", target: onRedis, strike: (*rig).flushRedis, seconds: 0.5},
	{name: "redis-hung", target: onRedis, strike: (*rig).hangRedis, seconds: 1.2},
	{name: "nats-node-killed", target: onNATS, strike: (*rig).killNode, timing: resume, seconds: 5, slow: true},
	{name: "nats-leader-stepped-down", target: onNATS, strike: (*rig).stepDown, seconds: 0.5},
	{name: "nats-cluster-restarted", target: onNATS, strike: (*rig).restartCluster, timing: resume, seconds: 6, slow: true},
	{name: "acks-dropped", target: onNATS, strike: (*rig).dropAcks, seconds: 0.6},
	{name: "nats-links-slow", target: onNATS, strike: (*rig).slowNATSLinks, seconds: 4, slow: true},
	{name: "events-full", target: onNATS, strike: (*rig).fillEvents, seconds: 3, slow: true},
	{name: "results-full", target: onNATS, strike: (*rig).fillResults, seconds: 3, slow: true},
	{name: consumerDeleted, target: onNATS, strike: (*rig).deleteConsumer, seconds: 2, slow: true},
}

func (f fault) pick[T any](choices []T) T { return choices[f.choice%len(choices)] }

func (r *rig) killWorker(ctx context.Context, f fault) error {
	worker := f.pick(r.workers)
	if f.timed {
		// Its open pulls fill up meanwhile, so it is sure to die holding events.
		worker.signal(syscall.SIGSTOP)
		backoff.Sleep(ctx, 3*pulseEvery)
	}
	return worker.end(ctx, syscall.SIGKILL)
}

func (r *rig) stopWorker(ctx context.Context, f fault) error {
	return f.pick(r.workers).end(ctx, syscall.SIGTERM)
}

func (r *rig) reviveWorkers(ctx context.Context) error {
	for _, worker := range r.workers {
		select {
		case <-worker.exited:
			if err := worker.start(); err != nil {
				return err
			}
		default:
		}
		if err := worker.await(ctx, "/healthz"); err != nil {
			return err
		}
	}
	return nil
}

// freezeWorker outlasts the default lock lease and AckWait.
func (r *rig) freezeWorker(ctx context.Context, f fault) error {
	worker := f.pick(r.workers)
	worker.signal(syscall.SIGSTOP)
	backoff.Sleep(ctx, 11*time.Second+f.length)
	worker.signal(syscall.SIGCONT)
	return nil
}

func (r *rig) crashPostgres(ctx context.Context, f fault) error {
	r.postgres.primary().crash()
	backoff.Sleep(ctx, f.length)
	return inTurn(ctx, r.postgres.primary().Start, r.postgres.awaitStandby)
}

func (r *rig) cutPostgres(ctx context.Context, f fault) error {
	clients := r.postgres.primary().clients
	clients.Cut()
	backoff.Sleep(ctx, f.length/2)
	return clients.Restore()
}

func (r *rig) blackHolePostgres(ctx context.Context, f fault) error {
	return disturb(ctx, link.BlackHole, 2*f.length, r.postgres.primary().clients)
}

func (r *rig) dropCommitReplies(ctx context.Context, f fault) error {
	return disturb(ctx, link.DropCommitReplies, f.length/4, r.postgres.primary().clients)
}

func (r *rig) dropAcks(ctx context.Context, f fault) error {
	return disturb(ctx, link.DropAcks, f.length, r.nats.links...)
}

// disturb keeps a fault on the links until it has met traffic, and that much longer.
func disturb(ctx context.Context, f link.Fault, length time.Duration, links ...*link.Link) error {
	hits := func() (n int64) {
		for _, l := range links {
			n += l.Hits()
		}
		return n
	}
	before := hits()
	for _, l := range links {
		l.Set(f)
		defer l.Set(link.None)
	}
	err := await(ctx, "traffic to disturb", func(context.Context) error {
		if hits() == before {
			return errors.New("there is none")
		}
		return nil
	})
	backoff.Sleep(ctx, length)
	return err
}

func (r *rig) failOver(ctx context.Context, _ fault) error { return r.postgres.failOver(ctx) }

// partitionAndFailOver first keeps the log from the standby for longer than a
// worker waits for a commit. Such a commit is then visible on the old primary,
// and gone after the failover.
func (r *rig) partitionAndFailOver(ctx context.Context, f fault) error {
	// Only a fleet that is at work has commits to lose.
	if err := r.pulse.awaitBoth(ctx); err != nil {
		return err
	}
	replication := r.postgres.primary().replication
	replication.Cut()
	backoff.Sleep(ctx, 6*time.Second+f.length)
	return errors.Join(r.postgres.failOver(ctx), replication.Restore())
}

// rebuildStandby leaves the old primary up until the workers have left it by themselves.
func (r *rig) rebuildStandby(ctx context.Context) error {
	return inTurn(ctx, r.pulse.awaitBoth, r.postgres.rebuildStandby)
}

func (r *rig) killRedis(ctx context.Context, f fault) error {
	r.redis.Crash()
	backoff.Sleep(ctx, f.length)
	return r.redis.Start(ctx)
}

// flushRedis flushes many times, since a lock is held only for milliseconds.
func (r *rig) flushRedis(ctx context.Context, f fault) error {
	options, err := redis.ParseURL(r.redis.URL())
	if err != nil {
		return err
	}
	client := redis.NewClient(options)
	defer client.Close()
	for end := time.Now().Add(f.length); err == nil && time.Now().Before(end) && backoff.Sleep(ctx, 10*time.Millisecond); {
		err = client.FlushAll(ctx).Err()
	}
	return err
}

func (r *rig) hangRedis(ctx context.Context, f fault) error {
	if err := syscall.Kill(r.redis.PID(), syscall.SIGSTOP); err != nil {
		return err
	}
	backoff.Sleep(ctx, 2*f.length)
	return syscall.Kill(r.redis.PID(), syscall.SIGCONT)
}

func (r *rig) killNode(ctx context.Context, f fault) error {
	return r.nats.restart(ctx, f.length, f.pick(r.nats.nodes))
}

func (r *rig) restartCluster(ctx context.Context, f fault) error {
	return r.nats.restart(ctx, f.length, r.nats.nodes...)
}

// stepDown has a stream or a consumer give up its leader.
func (r *rig) stepDown(ctx context.Context, f fault) error {
	groups := []string{"STREAM.LEADER.STEPDOWN." + eventStream, "STREAM.LEADER.STEPDOWN." + resultStream}
	for _, lane := range workload.Lanes {
		groups = append(groups, "CONSUMER.LEADER.STEPDOWN."+eventStream+"."+consumerOf(lane))
	}
	err := await(ctx, "a leader to step down", func(ctx context.Context) error {
		reply, err := r.nats.conn.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+f.pick(groups), nil)
		if err == nil && !bytes.Contains(reply.Data, []byte(`"success":true`)) {
			err = errors.New(string(reply.Data))
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.nats.awaitLeaders(ctx)
}

// deleteConsumer returns once a worker has made the consumer again.
func (r *rig) deleteConsumer(ctx context.Context, f fault) error {
	err := await(ctx, "a consumer to be deleted", func(ctx context.Context) error {
		return r.nats.js.DeleteConsumer(ctx, eventStream, consumerOf(f.pick(workload.Lanes)))
	})
	if err != nil {
		return err
	}
	return r.nats.awaitLeaders(ctx)
}

// Kinds lists the names of the kinds of fault.
func Kinds() []string {
	var names []string
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return names
}
