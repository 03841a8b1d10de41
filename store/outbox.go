package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/minio/minlz"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// relayMessages bounds one relay. A message is at most about 256 kB.
const relayMessages = 32

// OutboxMessage is a message of results whose transaction has committed.
type OutboxMessage struct {
	grants.ResultMessage
	// ID is the same each time this message is relayed, and no other has it.
	ID string

	row int64
}

// OutboxReady is signalled when this store has added to the outbox. Other
// processes add to it too, so a relay also has to poll.
func (s *Store) OutboxReady() <-chan struct{} { return s.outboxReady }

// outboxID tells a message from all others. Row numbers alone come round again after a restore from backup.
type outboxID struct{ row, created int64 }

const outboxIDColumns = `id, (extract(epoch from created_at) * 1e6)::bigint`

// announce is for messages that this store has written, once it has dropped their users' cached backpacks.
func (s *Store) announce(ids []outboxID) {
	for _, id := range ids {
		s.announced[id.row%int64(len(s.announced))].Store(&id)
		select {
		case s.outboxReady <- struct{}{}:
		default:
		}
	}
}

func (s *Store) hasAnnounced(id outboxID) bool {
	last := s.announced[id.row%int64(len(s.announced))].Load()
	return last != nil && *last == id
}

// Relay hands the oldest messages of the outbox to publish, which returns how many
// of the first ones the stream has confirmed. Those are deleted, even if it also
// returns an error. Relay reports whether more may be waiting. Replicas may relay
// at once: each takes other messages.
//
// A transaction is open while publish runs, so its context ends after patience.
func (s *Store) Relay(ctx context.Context, patience time.Duration, publish func(context.Context, []OutboxMessage) (int, error)) (more bool, err error) {
	ids, err := s.durableOutbox(ctx)
	if err != nil || len(ids) == 0 {
		return false, err
	}
	var publishErr error // kept apart, so that it is not diagnosed as a fault of Postgres
	err = s.DB.Run(ctx, pg.Options{Access: pg.Unlocked, Timeout: s.DB.Timeout + patience}, func(t *pg.Tx) error {
		t.QueueIndexPlans()
		messages, users, err := s.lockOutbox(t, ids)
		if err != nil || len(messages) == 0 {
			return err
		}
		// Another replica does this for its own grants, but may have died first, and
		// whoever hears of a grant must find it in the backpack.
		s.DB.Cache.Invalidate(ctx, users...)
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		var confirmed int
		if confirmed, publishErr = publish(ctx, messages); confirmed > 0 {
			t.Queue(`
				with taken as (delete from grantworker.outbox where id = any ($1) returning created_at, results, outcome),
				`+countTaken+`
				select`,
				pg.Column(messages[:confirmed], func(m OutboxMessage) int64 { return m.row }))
		}
		more = confirmed < len(messages) || len(messages) == relayMessages
		return nil
	})
	return more, cmp.Or(publishErr, err)
}

// durableOutbox lists the oldest messages, enough for several relays to choose
// from, and returns once no failover can undo them.
func (s *Store) durableOutbox(ctx context.Context) (ids []int64, err error) {
	err = s.DB.Run(ctx, pg.Options{Access: pg.Unlocked}, func(t *pg.Tx) error {
		t.QueueRows(`select array(select id from grantworker.outbox order by id limit $1)`,
			[]any{16 * relayMessages}, []any{&ids}, nil)
		err := t.Flush()
		if len(ids) > 0 {
			t.QueueStandbyWait()
		}
		return err
	})
	return ids, err
}

func (s *Store) lockOutbox(t *pg.Tx, among []int64) (messages []OutboxMessage, users []string, err error) {
	var (
		id            outboxID
		m             OutboxMessage
		outcome, uids string
		body          []byte
	)
	t.QueueRows(`
		select `+outboxIDColumns+`, results, outcome, source, uids, body from grantworker.outbox
		where id = any ($2) order by id limit $1 for update skip locked`,
		[]any{relayMessages, among}, []any{&id.row, &id.created, &m.Count, &outcome, &m.Source, &uids, &body},
		func() (err error) {
			m.row, m.ID, m.Outcome = id.row, fmt.Sprintf("%d-%d", id.row, id.created), grants.Outcome(outcome)
			if m.Body, err = minlz.Decode(nil, body); err != nil {
				return fmt.Errorf("outbox row %d: %w", id.row, err)
			}
			messages = append(messages, m)
			if uids != "" && !s.hasAnnounced(id) {
				users = append(users, strings.Split(uids, "\n")...)
			}
			return nil
		})
	err = t.Flush()
	return messages, users, err
}

// countTaken adds the outbox rows that a statement has "taken" to the console's chart.
// So every grant is counted once, and settling pays nothing for it.
const countTaken = `counted as (
	insert into grantworker.grant_counts as c (minute, backend, events)
	select date_trunc('minute', created_at), pg_backend_pid(), sum(results) from taken
	where outcome = 'granted' and created_at >= now() - interval '2 hours' group by 1
	on conflict (minute, backend) do update set events = c.events + excluded.events),
pruned as (
	delete from grantworker.grant_counts where ctid = any (array(
		select ctid from grantworker.grant_counts where minute < now() - interval '3 hours' for update skip locked)))`
