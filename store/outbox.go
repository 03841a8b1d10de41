package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minio/minlz"

	"github.com/grantworker/grantworker/grants"
)

// relayMessages bounds one relay. A message is at most about 256 kB.
const relayMessages = 32

var errUnpublished = errors.New("the results were not published")

// OutboxMessage is a message of results whose transaction has committed.
type OutboxMessage struct {
	grants.ResultMessage
	// ID is the same each time this message is relayed, and no other has it.
	ID string
}

// queueResults writes the batch's results to the outbox, a row for each subject.
func (t *tx) queueResults(events []grants.Event, verdicts []grants.Verdict) error {
	var id int64
	scratch := encodeBuffers.Get().(*[]byte)
	defer encodeBuffers.Put(scratch)
	for _, m := range grants.Results(events, verdicts, t.now) {
		body, err := minlz.Encode((*scratch)[:cap(*scratch)], m.Body, minlz.LevelFastest)
		if err != nil {
			return err
		}
		*scratch = body
		t.changedUsers = append(t.changedUsers, m.ChangedUsers...)
		t.queueRows(`insert into grantworker.outbox (results, outcome, source, uids, body) values ($1, $2, $3, $4, $5) returning id`,
			[]any{m.Count, string(m.Outcome), m.Source, strings.Join(m.ChangedUsers, "\n"), bytes.Clone(body)}, []any{&id},
			func() error { t.outboxRows = append(t.outboxRows, id); return nil })
	}
	return nil
}

// Compressing needs room for the whole input, though it fills a tenth.
var encodeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// recentIDs remembers the latest outbox rows whose users this process has dropped
// from the cache, to spare the relay doing it again.
type recentIDs [1024]atomic.Int64

func (r *recentIDs) add(ids []int64) {
	for _, id := range ids {
		r[id%int64(len(r))].Store(id)
	}
}

func (r *recentIDs) has(id int64) bool { return r[id%int64(len(r))].Load() == id }

// OutboxReady is signalled when this store may have added to the outbox. Other
// processes add to it too, so a relay also has to poll.
func (s *Store) OutboxReady() <-chan struct{} { return s.outboxReady }

func (s *Store) signalOutbox() {
	select {
	case s.outboxReady <- struct{}{}:
	default:
	}
}

// Relay hands the oldest messages of the outbox to publish, and deletes them if
// it returns nil. It reports whether more may be waiting. Replicas may relay at
// once: each takes other messages.
func (s *Store) Relay(ctx context.Context, publish func(context.Context, []OutboxMessage) error) (more bool, err error) {
	ids, err := s.durableOutbox(ctx)
	if err != nil || len(ids) == 0 {
		return false, err
	}
	var publishErr error // kept apart, so that it is not diagnosed as a fault of Postgres
	err = s.pipeline(ctx, txOptions{access: unruled}, func(ctx context.Context, t *tx) error {
		messages, users, err := t.takeOutbox(ctx, ids)
		if err != nil || len(messages) == 0 {
			return err
		}
		// The settling replica does this too, but may have died first, and
		// whoever hears of a grant must find it in the backpack.
		s.cache.Invalidate(ctx, users...)
		// Half the transaction's time, so that a silent stream is not blamed on Postgres.
		ctx, cancel := context.WithTimeout(ctx, s.timeout/2)
		defer cancel()
		if publishErr = publish(ctx, messages); publishErr != nil {
			return errUnpublished
		}
		more = len(messages) == relayMessages
		return nil
	})
	if publishErr != nil {
		return false, publishErr
	}
	return more, err
}

// durableOutbox lists the oldest messages, enough for several relays to choose
// from, and returns once no failover can undo them.
func (s *Store) durableOutbox(ctx context.Context) (ids []int64, err error) {
	err = s.pipeline(ctx, txOptions{access: unruled}, func(ctx context.Context, t *tx) error {
		t.queueRows(`select array(select id from grantworker.outbox order by id limit $1)`,
			[]any{16 * relayMessages}, []any{&ids}, func() error { return nil })
		err := t.flush(ctx)
		if len(ids) > 0 {
			t.queueStandbyWait()
		}
		return err
	})
	return ids, err
}

func (t *tx) takeOutbox(ctx context.Context, among []int64) (messages []OutboxMessage, users []string, err error) {
	var (
		id            int64
		created       time.Time
		m             OutboxMessage
		outcome, uids string
		body          []byte
	)
	t.queueRows(`
		with taken as (
			delete from grantworker.outbox
			where id = any (array(select id from grantworker.outbox where id = any ($2) order by id limit $1 for update skip locked))
			returning id, created_at, results, outcome, source, uids, body),
		`+countTaken+`
		select * from taken order by id`,
		[]any{relayMessages, among}, []any{&id, &created, &m.Count, &outcome, &m.Source, &uids, &body},
		func() (err error) {
			// Ids alone come round again after a restore from backup.
			m.ID, m.Outcome = fmt.Sprintf("%d-%d", id, created.UnixMicro()), grants.Outcome(outcome)
			if m.Body, err = minlz.Decode(nil, body); err != nil {
				return fmt.Errorf("outbox row %d: %w", id, err)
			}
			messages = append(messages, m)
			if uids != "" && !t.store.invalidated.has(id) {
				users = append(users, strings.Split(uids, "\n")...)
			}
			return nil
		})
	err = t.flush(ctx)
	return messages, users, err
}
