package consumer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/backoff"
)

const (
	// batchBytes is the size at which a batch takes no further message.
	batchBytes = 2 << 20
	// sampleEvents is the smallest batch that says whether duplicates are common.
	sampleEvents = 32
	// gatherTime bounds the wait for messages that the stream has said are on
	// their way. There is no waiting for ones that are yet to be published.
	gatherTime = 20 * time.Millisecond
	// smallBulkBatch is the size of a bulk batch while the live lane has work.
	smallBulkBatch = 1000
	// busyBatches bounds the events that wait for a key, in batches.
	busyBatches = 8
)

// session is a lane's state from one start to the next failure or stop. One
// goroutine owns it; only batches run beside it.
type session struct {
	*lane

	// held is every message not known to be acked. queue is those in no batch yet.
	held, queue              []*message
	queuedLines, queuedBytes int
	// more is whether the stream had more waiting behind the last message.
	more bool
	// gathered fires when the queue has waited long enough for them.
	gathered <-chan time.Time

	busy       []heldEvent
	busyDelays *backoff.Delays
	// busyDue fires when the busy events are to be tried even with no others.
	busyDue <-chan time.Time

	idle     []*batch
	inFlight int
	finished chan *batch

	// err ends the session. Nothing is fetched once it is set.
	err error
}

func (s *session) run(ctx, draining context.Context, ackWait time.Duration) error {
	progress := time.NewTicker(ackWait / 3)
	defer progress.Stop()
	admitting, stopAdmitting := context.WithCancel(ctx)
	defer stopAdmitting()
	// Any replica can then have the unsettled messages at once, not after AckWait.
	defer s.tellHeld(replyHandBack)

	for stop := ctx.Done(); ; {
		// While draining, what the last pull brings is still settled here: handing
		// it back now would only bring it to that same pull again.
		for (s.err == nil || errors.Is(s.err, context.Canceled) && s.pull.open()) && s.mayStart() && s.ripe() {
			s.start(admitting, draining)
		}
		if s.err == nil && !s.pull.open() && s.hasRoom() {
			s.err = s.pull.request(s.opts.BatchSize)
		}
		if s.err != nil {
			stopAdmitting()
			if !s.pull.open() && s.inFlight == 0 {
				return s.err
			}
		}
		select {
		case msg := <-s.pull.arrivals:
			for s.receive(msg); len(s.pull.arrivals) > 0; {
				s.receive(<-s.pull.arrivals)
			}
		case b := <-s.finished:
			s.finish(b)
		case <-s.gathered:
			s.more, s.gathered = false, nil
		case <-s.busyDue:
			s.busyDue = nil
		case <-progress.C:
			s.tellHeld(replyInProgress)
		case <-s.pull.silence.C:
			s.pull.end()
			s.err = cmp.Or[error](s.err, natsError{errPullSilent})
		case <-stop:
			s.err, stop = cmp.Or(s.err, context.Canceled), nil
		}
	}
}

func (s *session) receive(msg *nats.Msg) {
	isMessage, err := s.pull.account(msg)
	if !isMessage {
		if s.err = cmp.Or(s.err, err); s.err == nil && len(s.held) == 0 {
			s.reportWorking()
		}
		return
	}
	var m *message
	m, s.more = newMessage(msg)
	s.held, s.queue = append(s.held, m), append(s.queue, m)
	s.queuedLines, s.queuedBytes = s.queuedLines+m.lines, s.queuedBytes+len(m.Data)
}

// hasRoom reports whether to fetch more. It bounds what the session keeps in memory.
func (s *session) hasRoom() bool {
	if s.queuedLines >= s.opts.BatchSize || s.queuedBytes >= batchBytes {
		return false
	}
	busyBytes := 0
	for i, held := range s.busy {
		if i == 0 || held.owner != s.busy[i-1].owner {
			busyBytes += len(held.owner.Data)
		}
	}
	return len(s.busy) < busyBatches*s.opts.BatchSize && busyBytes < busyBatches*batchBytes
}

func (s *session) reportWorking() {
	s.batchFailed = false
	s.health.working(s.task)
}

// ripe reports whether a batch should start now.
func (s *session) ripe() bool {
	switch {
	case len(s.queue) == 0:
		return len(s.busy) > 0 && s.busyDue == nil
	case s.queuedLines >= s.opts.BatchSize || !s.more || !s.pull.open():
		return true
	case s.gathered == nil:
		s.gathered = time.After(gatherTime)
	}
	return false
}

// start takes what is waiting, up to the limit, and settles it in the background.
func (s *session) start(admitting, draining context.Context) {
	b := s.idle[len(s.idle)-1]
	s.idle, s.inFlight, s.gathered = s.idle[:len(s.idle)-1], s.inFlight+1, nil

	retried := min(len(s.busy), s.opts.BatchSize)
	b.retried, s.busy = append(b.retried, s.busy[:retried]...), slices.Delete(s.busy, 0, retried)
	if s.name == client.Live {
		s.liveAt.Store(new(time.Now()))
	}
	_, limit := s.limits()
	ceiling := s.name == client.Bulk && s.opts.BulkRate > 0
	if ceiling {
		limit = min(limit, s.opts.BulkRate)
	}
	taken, lines, bytes := 0, 0, 0
	for ; taken < len(s.queue) && lines < limit && bytes < batchBytes; taken++ {
		lines, bytes = lines+s.queue[taken].lines, bytes+len(s.queue[taken].Data)
	}
	b.messages, s.queue = append(b.messages, s.queue[:taken]...), slices.Delete(s.queue, 0, taken)
	s.queuedLines, s.queuedBytes = s.queuedLines-lines, s.queuedBytes-bytes
	b.expectDuplicates = s.expectDuplicates

	go func() {
		if ceiling {
			b.err = s.admitBulk(admitting, lines)
		}
		if b.err == nil {
			b.err = s.settle(draining, b)
		}
		s.finished <- b
	}()
}

// limits returns how many batches may run, and their size. Bulk work holds back while players
// are being served, since a live batch queues behind it for a CPU here, in Redis and in Postgres.
func (s *session) limits() (batches, size int) {
	batches, size = s.opts.Batches[s.name], s.opts.BatchSize
	if last := s.liveAt.Load(); s.name == client.Bulk && last != nil && time.Since(*last) < time.Second {
		return max(batches/2, 1), min(size, smallBulkBatch)
	}
	return batches, size
}

func (s *session) mayStart() bool {
	batches, _ := s.limits()
	return s.inFlight < batches
}

func (s *session) finish(b *batch) {
	defer b.reset()
	s.idle, s.inFlight = append(s.idle, b), s.inFlight-1
	if b.err != nil {
		if s.err == nil {
			s.batchFailed = true
			s.health.failed(s.task, b.err)
		}
		s.err = cmp.Or(s.err, b.err)
		return
	}
	if s.err == nil {
		s.reportWorking()
	}
	s.held = slices.DeleteFunc(s.held, (*message).acked)
	s.expectDuplicates = len(b.events) >= sampleEvents && 5*b.duplicates >= 2*len(b.events)

	if len(b.busy) < len(b.events) {
		s.busyDelays.Reset()
	}
	if s.busy = append(s.busy, b.busy...); len(b.busy) > 0 {
		s.busyDue = time.After(s.busyDelays.NextBackOff())
	}
}

func (s *session) tellHeld(reply []byte) {
	for _, m := range s.held {
		if !m.acked() {
			s.reply(m, reply)
		}
	}
}
