package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/grantworker/grantworker/grants"
)

// AnySource stands for every source in [Listener.On].
const AnySource = "*"

// Handler acts on one result. It is called at least once for each, so it must
// be idempotent: [grants.Result.ID] is the same every time. After an error or a
// panic it is called again later, for as long as the stream keeps the result.
type Handler func(context.Context, grants.Result) error

// ListenerOptions configure a [Listener].
type ListenerOptions struct {
	// Since is where a handler begins the first time it runs. Unless set, it
	// gets every result that the stream still holds.
	Since time.Time
	// Concurrency is how many calls of each handler may run at once: 1 unless set.
	Concurrency int
	// RetryDelay is the pause before a failed result comes again: one second
	// unless set. It doubles with each failure, up to 64 times that.
	RetryDelay time.Duration
	// AckWait is how long the results of a replica that died wait for another:
	// 30 seconds unless set. It does not limit a handler, and counts only when
	// the handler's consumer is created.
	AckWait time.Duration
	// Logger reports failed handlers and outages: [slog.Default] unless set.
	Logger *slog.Logger
}

// Listener passes results to a service's handlers. Replicas that use the same
// name share the work, and go on where they left off after a restart.
//
// Each handler has a durable consumer of its own, <name>_<outcome>_<source>. So
// a slow handler delays no other, and during a rollout a replica is never given
// results that it has no handler for.
type Listener struct {
	client *Client
	name   string
	opts   ListenerOptions
	routes []*route
	err    error
}

// NewListener returns a listener without handlers. The name is made of letters,
// digits, - and _. A mistake in the arguments is returned by [Listener.Run].
func (c *Client) NewListener(name string, opts ListenerOptions) *Listener {
	l := &Listener{client: c, name: name, opts: opts, err: grants.CheckName("listener name", name)}
	if opts.Concurrency < 0 || opts.RetryDelay < 0 || opts.AckWait < 0 {
		l.err = errors.Join(l.err, errors.New("Concurrency, RetryDelay and AckWait cannot be negative"))
	}
	l.opts.Concurrency = cmp.Or(opts.Concurrency, 1)
	l.opts.RetryDelay = cmp.Or(opts.RetryDelay, time.Second)
	l.opts.AckWait = cmp.Or(opts.AckWait, 30*time.Second)
	l.opts.Logger = cmp.Or(opts.Logger, slog.Default())
	return l
}

// On declares the handler for one outcome (granted, refused, revoked, partly_revoked,
// reinstated or parked) of one source, such as "purchase", or of [AnySource]. The result
// of a refund or a reversal has the source of its order. Call On before [Listener.Run].
func (l *Listener) On(outcome grants.Outcome, source string, handler Handler) {
	r := &route{Listener: l, consumerName: l.name + "_" + string(outcome), subject: l.client.namespace.ResultSubject(outcome, source), handler: handler}
	var err error
	if source != AnySource {
		r.consumerName += "_" + source
		err = grants.CheckName("source", source)
	}
	switch {
	case !outcome.Settles() && outcome != grants.Parked:
		err = fmt.Errorf("the outcome %q has no results; listen for granted, refused, revoked, partly_revoked, reinstated or parked", string(outcome))
	case grants.Amends(source):
		err = errors.New(`the result of a refund or a reversal has the source of its order; listen for "purchase"`)
	case handler == nil:
		err = fmt.Errorf("the handler for %s is nil", r.subject)
	case slices.ContainsFunc(l.routes, func(other *route) bool { return other.subject == r.subject }):
		err = fmt.Errorf("%s has two handlers; join them, or use a second listener", r.subject)
	}
	l.routes, l.err = append(l.routes, r), errors.Join(l.err, err)
}

// Run calls the handlers until the context ends, waits for the calls under way,
// and returns nil. It waits out a stream that does not exist yet and any outage,
// and creates a consumer that is missing. It returns an error only for what
// waiting cannot cure: a wrong argument, [ErrPermission], a closed connection,
// or an existing consumer that could lose results.
func (l *Listener) Run(ctx context.Context) error {
	err := l.err
	if len(l.routes) == 0 {
		err = errors.Join(err, errors.New("it has no handlers; call On first"))
	}
	if err == nil {
		err = l.runRoutes(ctx)
	}
	if err != nil {
		return fmt.Errorf("listener %s: %w", grants.Quote(l.name), err)
	}
	return nil
}

func (l *Listener) runRoutes(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		wg    sync.WaitGroup
		once  sync.Once
		first error
	)
	for _, r := range l.routes {
		for range l.opts.Concurrency {
			wg.Go(func() {
				if err := r.run(ctx); err != nil {
					once.Do(func() { first = err })
					cancel()
				}
			})
		}
	}
	wg.Wait()
	return first
}
