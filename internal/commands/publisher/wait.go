package publisher

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/store/report"
)

// How long the workers may stand still before that is mentioned, and again.
const (
	firstNotice = 3 * time.Second
	nextNotice  = 30 * time.Second
)

// awaitSettled returns once the lane's consumer has had an ack for everything
// that the lane holds now. Workers ack only what they have committed.
func (j *job) awaitSettled(ctx context.Context, stream jetstream.Stream) error {
	if j.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, j.Timeout)
		defer cancel()
	}
	w := watch{job: j, stream: stream, created: stream.CachedInfo().Created}
	defer showProgress(j.env, "Messages left to settle:", 0, w.left.Load)()
	notice, floor := time.Now().Add(firstNotice), uint64(0)
	for delays := backoff.New(5*time.Millisecond, 200*time.Millisecond); ; {
		settled, err := w.look(ctx)
		if settled || errors.Is(err, errRecreated) {
			return err
		}
		if ctx.Err() == nil {
			w.failure = err
		}
		if w.floor > floor {
			notice, floor = time.Now().Add(firstNotice), w.floor
		} else if time.Now().After(notice) && ctx.Err() == nil {
			notice = time.Now().Add(nextNotice)
			j.env.Notef("Still waiting: %s. The events are safe in the stream, and Ctrl-C ends only the wait.", w.obstacle())
		}
		if !delays.Wait(ctx) {
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return fmt.Errorf("after %s, %s. The events stay in the stream until they are settled", j.Timeout, w.obstacle())
			}
			return errors.New("interrupted. The events stay in the stream until they are settled")
		}
	}
}

var errRecreated = errors.New("the stream was deleted and made again meanwhile; send the events again")

// watch follows a lane's acks, up to the last message that the lane held at the first look.
type watch struct {
	job     *job
	stream  jetstream.Stream
	created time.Time
	// last is the sequence to wait for, and floor how far the acks have come.
	last, floor uint64
	left        atomic.Int64
	inFlight    bool
	// failure is that of the last look.
	failure error
}

func (w *watch) look(ctx context.Context) (settled bool, err error) {
	if settled, err = w.acked(ctx); !settled && err != nil {
		return false, err
	}
	// Sequences mean nothing in another stream.
	info, err := w.stream.Info(ctx)
	if err == nil && !info.Created.Equal(w.created) {
		err = errRecreated
	}
	return settled && err == nil, err
}

func (w *watch) acked(ctx context.Context) (bool, error) {
	if w.last == 0 {
		last, err := w.stream.GetLastMsgForSubject(ctx, w.job.config.Namespace.Subject(w.job.lane, "*"))
		if err != nil {
			return errors.Is(err, jetstream.ErrMsgNotFound), err // only what is settled gets trimmed
		}
		w.last = last.Sequence
	}
	consumer, err := w.stream.Consumer(ctx, w.job.lane.Consumer())
	if err != nil {
		return false, err
	}
	info := consumer.CachedInfo()
	w.floor, w.inFlight = info.AckFloor.Stream, info.NumAckPending > 0
	w.left.Store(int64(info.NumPending) + int64(info.NumAckPending))
	// Nothing pending is not enough: that count can lag behind a publish.
	return w.floor >= w.last || info.Delivered.Stream >= w.last && !w.inFlight, nil
}

func (w *watch) obstacle() string {
	switch err, left := w.failure, count(w.left.Load(), "message"); {
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		return "the stream has no consumer " + w.job.lane.Consumer() + "; start a worker with `grantworker run`"
	case err != nil:
		return fmt.Sprintf("NATS does not say how far the workers are (%v); this user needs permission for $JS.API.CONSUMER.INFO and STREAM.MSG.GET", err)
	case w.inFlight:
		return fmt.Sprintf("the %s lane has %s left, and workers have taken some without finishing; see `grantworker status` and their logs", w.job.lane, left)
	default:
		return fmt.Sprintf("the %s lane has %s left, and no worker is taking any; check that `grantworker run` is running", w.job.lane, left)
	}
}

// checkKnown makes sure that the workers use this database. A run of nothing but duplicates leaves no
// tally, which is also how a run looks that was tallied in another one. This one must know the acked event.
func (j *job) checkKnown(ctx context.Context, acked []grants.Event) error {
	known, err := report.CountKnown(ctx, j.store, acked)
	if err == nil && known == 0 {
		err = fmt.Errorf("%s has no trace of them; set GRANT_DATABASE_URL to the workers' primary", j.store.Server())
	}
	return err
}
