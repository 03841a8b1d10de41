package consumer

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/store"
)

// lane consumes one of the stream's two consumers.
type lane struct {
	*Consumer
	name client.Lane
	task task
	// pull outlives a failure, so that what a slow server delivers late is not
	// stranded until AckWait.
	pull *puller
	acks *recentAcks

	latency, batchSize prometheus.Observer
	contended          prometheus.Counter

	// expectDuplicates is whether the last batch was largely duplicates.
	expectDuplicates bool
	// batchFailed keeps the lane unready until it has shown that it works.
	batchFailed bool
}

func newLane(c *Consumer, name client.Lane) *lane {
	return &lane{
		Consumer: c, name: name, task: task(name), acks: new(recentAcks),
		latency:   c.metrics.latency.WithLabelValues(string(name)),
		batchSize: c.metrics.batchSize.WithLabelValues(string(name)),
		contended: c.metrics.contended.WithLabelValues(string(name)),
	}
}

// close hands back what arrived after the last run.
func (l *lane) close() {
	if l.pull == nil {
		return
	}
	_ = l.pull.sub.Unsubscribe() // fails only once the connection is closed
	for len(l.pull.arrivals) > 0 {
		if msg := <-l.pull.arrivals; msg.Reply != "" {
			l.reply(&message{Msg: msg}, replyHandBack)
		}
	}
}

// run consumes until ctx ends or something fails. Batches in flight run under
// draining. By the time it returns, every message is acked or handed back.
func (l *lane) run(ctx, draining context.Context) error {
	// Streams come first, so that publishers can start while Postgres is away.
	if _, err := l.declareResults(ctx); fatal(err) {
		return err // Any other failure is the relay's: results can wait in the outbox.
	}
	stream, err := l.declareEvents(ctx)
	if err != nil {
		return err
	}
	config, err := l.declareLane(ctx, stream, l.name)
	if err != nil {
		return err
	}
	if err := l.bind(ctx, stream); err != nil {
		return err
	}
	if err := l.awaitStore(ctx); err != nil {
		return err
	}
	if err := l.switchToStream(ctx, stream); err != nil {
		return err
	}
	if l.pull == nil {
		l.startMark(ctx, l.name)
		if l.pull, err = newPuller(l.conn, l.opts, l.name); err != nil {
			return err
		}
	}
	l.pull.limits = config
	if !l.batchFailed {
		l.health.working(l.task)
	}
	s := &session{lane: l, finished: make(chan *batch), busyDelays: store.BusyDelays()}
	for range l.opts.Batches[l.name] {
		s.idle = append(s.idle, new(batch))
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return l.watch(ctx) })
	tasks.Go(func() error { return s.run(ctx, draining, config.AckWait) })
	return tasks.Wait()
}
