package erase

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/grants/erasure"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// chunkEvents is how many events are in memory at once. Each may be as large as a message.
const chunkEvents = 200

// fewSpellings are searched for in Postgres, which spares reading the other events. More are quicker to find here.
const fewSpellings = 32

const (
	// loose selects the events that may name a user other than their own. An index has just this condition.
	loose = `(uid is null or type = 'like' or reason = 'conflict')`
	// forPerson selects the parked events that do not go on by themselves.
	forPerson = `array_position('{malformed,conflict,blocked}', reason) is not null`
)

// storedEvent is what erasure changes of a parked or dismissed event. Its digest stays, so that a copy is still known.
type storedEvent struct{ source, id, uid, detail, payload string }

// sweepEvents rewrites the events that name the users, but are not stored under them. A
// worker may discard an event meanwhile, so the dismissed come second.
func (j *job) sweepEvents(ctx context.Context) error {
	where, args := loose, []any(nil)
	if spellings := j.mentions.Spellings(); len(spellings) <= fewSpellings {
		// A refund may be the user's although it mentions nobody.
		where += ` and (uid is null and array_position('{refund,refund_reversal}', type) is not null or exists (
			select from unnest($1::bytea[]) word where position(word in payload) > 0 or position(word in convert_to(detail, 'UTF8')) > 0))`
		args = []any{pg.Column(spellings, func(s string) []byte { return []byte(s) })}
	}
	if err := j.rewriteEvents(ctx, "parked_events", where, args...); err != nil {
		return err
	}
	return j.rewriteEvents(ctx, "dismissed_events", where, args...)
}

// rewriteOwnEvents has the users' parked events decided now, while they still have the ids that
// a shop needs to pay them back. Releasing rewrites those that stay parked.
func (j *job) rewriteOwnEvents(ctx context.Context, uids []string) error {
	var (
		ids   []int64
		plain int64
	)
	err := j.run(ctx, pg.Snapshot, func(t *pg.Tx) error {
		t.QueueRows(`select array_agg(id order by id), count(*) filter (where uid = any ($1))
			from grantworker.parked_events where uid = any ($1::text[] || $2::text[]) and not `+forPerson,
			[]any{uids, j.pseudonyms(uids)}, []any{&ids, &plain}, nil)
		return nil
	})
	j.found += plain
	for chunk := range slices.Chunk(ids, chunkEvents) {
		if err == nil {
			_, err = j.store.SettleBatch(ctx, store.Batch{ParkedIDs: chunk})
		}
	}
	if err == nil {
		err = j.rewriteEvents(ctx, "parked_events", `uid = any ($1) and `+forPerson, uids)
	}
	if err == nil {
		err = j.rewriteEvents(ctx, "dismissed_events", `uid = any ($1)`, uids)
	}
	return err
}

// rewriteEvents gives the selected events the form in which they would be parked today.
func (j *job) rewriteEvents(ctx context.Context, table, where string, args ...any) error {
	var digests [][]byte
	err := j.run(ctx, pg.Snapshot, func(t *pg.Tx) error {
		t.QueueRows(`select array(select digest from grantworker.`+table+` where `+where+`)`, args, []any{&digests}, nil)
		return nil
	})
	for chunk := range slices.Chunk(digests, chunkEvents) {
		if err == nil {
			err = j.rewriteChunk(ctx, table, chunk)
		}
	}
	return err
}

func (j *job) rewriteChunk(ctx context.Context, table string, among [][]byte) error {
	var (
		digests [][]byte
		stored  []storedEvent
		b       decide.Batch
	)
	err := j.run(ctx, pg.Snapshot, func(t *pg.Tx) error {
		var (
			s               storedEvent
			digest, payload []byte
			typ             string
		)
		t.QueueRows(`select digest, type, source, coalesce(business_id, ''), coalesce(uid, ''), detail, payload from grantworker.`+table+` where digest = any ($1)`,
			[]any{among}, []any{&digest, &typ, &s.source, &s.id, &s.uid, &s.detail, &payload}, func() error {
				e := grants.Decode(typ, payload)
				s.payload, e.UID = string(payload), cmp.Or(s.uid, e.UID) // An earlier release may have read it otherwise.
				digests, stored, b.Events = append(digests, digest), append(stored, s), append(b.Events, e)
				return nil
			})
		return nil
	})
	if err == nil {
		err = j.markContested(ctx, stored)
	}
	if err == nil {
		err = j.run(ctx, pg.Snapshot, func(t *pg.Tx) (err error) {
			if err = t.Flush(); err == nil {
				b, _, err = ledger.Translate(t, j.set, b, 0)
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	var changes []change
	for i, old := range stored {
		if s := j.rewritten(old, &b.Events[i]); s != old {
			changes = append(changes, change{old.uid == "" || !j.set.Has(old.uid), `
				update grantworker.` + table + ` set business_id = nullif($2, ''), uid = nullif($3, ''), detail = $4, payload = $5
				where digest = $1 and detail = $6 and payload = $7`, []any{digests[i], s.id, s.uid, s.detail, []byte(s.payload), old.detail, []byte(old.payload)}})
		}
	}
	return j.write(ctx, changes)
}

// markContested remembers the ids that another user's stored event has in common with one of
// the users' events, which may itself be parked and have no entry for [job.markHashed] to find.
func (j *job) markContested(ctx context.Context, stored []storedEvent) error {
	var keys []string
	for _, s := range stored {
		_, named := j.set.Sentence(s.detail)
		if slices.ContainsFunc(named, func(uid string) bool { return uid != s.uid && strings.Contains(s.id, uid) }) {
			keys = append(keys, erasure.ContestedKey(s.source, s.id))
		}
	}
	return j.contest(ctx, keys)
}

// rewritten returns what is to be stored of an event that has been translated.
func (j *job) rewritten(s storedEvent, e *grants.Event) storedEvent {
	s.detail, _ = j.set.Sentence(s.detail)
	sent := *e.Sent()
	if e.Flaw != "" && !grants.IsPseudonym(e.UID) {
		decide.Scrub(e, j.mentions)
	}
	if e.Original == nil && string(e.Payload) == string(sent.Payload) {
		return s
	}
	if s.uid, s.payload = j.set.User(s.uid), string(e.Payload); s.id != "" {
		s.id = e.BusinessID()
	}
	for _, id := range [][2]string{{sent.BusinessID(), e.BusinessID()}, {sent.RefundID, e.RefundID}} {
		s.detail = strings.ReplaceAll(s.detail, grants.Quote(id[0]), grants.Quote(id[1]))
	}
	s.detail = cmp.Or(e.Flaw, j.mentions.Note(s.detail))
	return s
}
