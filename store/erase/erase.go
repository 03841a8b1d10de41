// Package erase takes users out of the database, while grants go on.
//
// It first marks them, after which no event or request writes their uid. Then it rewrites
// their records in passes, until one finds nothing. Every step may be repeated, so an
// erasure that was cut short is finished by running it again.
package erase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/grants/erasure"
	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
)

const (
	// chunkUsers is how many users share a transaction.
	chunkUsers = 1000
	// maxPasses bounds the wait for parked events that workers hold. Two passes are usual.
	maxPasses = 30
)

// Request asks to erase users, whether or not anything is known of them.
type Request struct {
	UIDs []string
	// By must have a Note, unless this is a preview.
	By action.Operator
	// Preview changes nothing, and needs only a role that can read.
	Preview bool
	// Progress, if set, is told how many users' ledger lines have been rewritten.
	Progress func(users int)
}

// Report counts what was held of the users beforehand.
type Report struct {
	Preview bool `json:"preview"`
	Users   int  `json:"users"`
	// Earlier are those among them who were marked before, and Unknown the others of whom nothing was held.
	Earlier int `json:"already_erased"`
	Unknown int `json:"unknown"`
	Records
	// Mentions counts the other records that named them, such as malformed payloads and results not yet relayed.
	Mentions int64 `json:"mentions"`
}

// Validate reports, as a [store.RequestError], what is missing or wrong.
func (r Request) Validate() error {
	for _, uid := range r.UIDs {
		if err := grants.CheckID("the uid", uid); err != nil {
			return store.RequestError(err.Error())
		} else if grants.IsPseudonym(uid) {
			return store.RequestErrorf("%s stands for a user who is erased already", uid)
		}
	}
	switch {
	case len(r.UIDs) == 0:
		return store.RequestError("no user is named")
	case r.Preview:
		return nil
	case strings.TrimSpace(r.By.Note) == "":
		return store.RequestError("an erasure needs a reason, for the record")
	}
	return r.By.Check()
}

type job struct {
	Request
	store    *store.Store
	report   Report
	set      *erasure.Set
	mentions *erasure.Mentions
	// found counts what the current pass has had to change.
	found int64
}

// Users erases the users. After an error some may be marked but not yet rewritten.
func Users(ctx context.Context, s *store.Store, r Request) (Report, error) {
	if err := r.Validate(); err != nil {
		return Report{}, err
	}
	r.UIDs = slices.Compact(slices.Sorted(slices.Values(r.UIDs)))
	j := &job{Request: r, store: s, report: Report{Preview: r.Preview, Users: len(r.UIDs)}}
	if err := j.survey(ctx); err != nil {
		return j.report, err
	}
	err := j.eachChunk(ctx, func(ctx context.Context, uids []string) error { return j.mark(ctx, uids, false) })
	if err == nil && r.Preview {
		return j.report, j.steps(ctx, j.sweepEvents, j.sweepText)
	}
	if err == nil {
		err = j.rewrite(ctx)
	}
	if err != nil {
		return j.report, fmt.Errorf("the erasure is not finished; repeat it to go on: %w", err)
	}
	return j.report, nil
}

// rewrite goes on until a pass finds nothing. In each, ids come to count as contested before they are hashed.
func (j *job) rewrite(ctx context.Context) error {
	chunks := func(step func(context.Context, []string) error) func(context.Context) error {
		return func(ctx context.Context) error { return j.eachChunk(ctx, step) }
	}
	delays := backoff.New(time.Millisecond, time.Second)
	for range maxPasses {
		j.found = 0
		if err := j.steps(ctx, j.sweepEvents, chunks(j.markHashed), chunks(j.rewriteRecords), chunks(j.rewriteOwnEvents), j.sweepText); err != nil {
			return err
		}
		if j.found == 0 {
			return j.eachChunk(ctx, j.finish)
		}
		// A batch that read a record before it was rewritten may yet quote it, so this waits for those to end.
		j.Progress = nil
		if err := j.store.DB.Run(ctx, pg.Options{Access: pg.Exclusive}, func(*pg.Tx) error { return nil }); err != nil || !delays.Wait(ctx) {
			return cmp.Or(err, ctx.Err())
		}
	}
	return errors.New("other transactions kept holding the user's parked events")
}

func (*job) steps(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) eachChunk(ctx context.Context, step func(context.Context, []string) error) error {
	for uids := range slices.Chunk(j.UIDs, chunkUsers) {
		if err := step(ctx, uids); err != nil {
			return err
		}
	}
	return nil
}

// run runs a transaction that holds up no grant, and so may take its time. Its plans are made
// for the tables as they are now.
func (j *job) run(ctx context.Context, access pg.Access, fn func(*pg.Tx) error) error {
	if j.Preview && access != pg.Snapshot {
		return nil
	}
	return j.store.DB.Run(ctx, pg.Options{Access: access, Timeout: pg.LongTimeout}, func(t *pg.Tx) error {
		t.QueueIndexPlans()
		t.QueueCustomPlans()
		return fn(t)
	})
}

func (j *job) pseudonyms(uids []string) []string { return pg.Column(uids, j.set.Pseudonym) }

// mark adds users, or contested ids, to the set that every replica goes by.
func (j *job) mark(ctx context.Context, ids []string, contested bool) error {
	add := func(set *erasure.Set) (fresh []string, hashes []erasure.Hash) {
		fresh = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return contested && set.Contested(id) || !contested && set.Has(id) })
		if hashes = pg.Column(fresh, set.Hash); contested {
			j.set = set.With(nil, hashes)
		} else {
			j.set = set.With(hashes, nil)
		}
		return fresh, hashes
	}
	if j.Preview {
		add(j.set)
		return nil
	}
	return j.store.DB.Run(ctx, pg.Options{Access: pg.Exclusive}, func(t *pg.Tx) error {
		set, err := t.Erased()
		if err != nil {
			return err
		}
		fresh, hashes := add(set)
		if len(fresh) == 0 {
			return nil
		}
		t.Queue(`
			with counted as (
				update grantworker.rules set erasure_count = erasure_count + cardinality($1::bytea[]),
					erasure_version = greatest(erasure_version, extract(epoch from clock_timestamp()) * 1e6) + cardinality($1)
				where only_row returning erasure_version)
			insert into grantworker.erasures (version, contested, unfinished, hash)
			select erasure_version + 1 - n, $2, not $2, hash from counted, unnest($1) with ordinality h (hash, n)`,
			pg.Column(hashes, func(h erasure.Hash) []byte { return h[:] }), contested)
		if !contested {
			action.Queue(t, action.Operator{Name: j.By.Name, Note: j.mentions.Note(j.By.Note)},
				pg.Column(j.pseudonyms(fresh), func(uid string) action.Record {
					return action.Record{Verb: "erase", Summary: "erased the user", UID: uid}
				})...)
		}
		return nil
	})
}

// contest marks those of the keys that are not marked yet, a few at a time, since grants wait meanwhile.
func (j *job) contest(ctx context.Context, keys []string) error {
	slices.Sort(keys)
	for chunk := range slices.Chunk(slices.DeleteFunc(slices.Compact(keys), j.set.Contested), chunkUsers) {
		if err := j.mark(ctx, chunk, true); err != nil {
			return err
		}
	}
	return nil
}

// finish frees the names, and forgets former ones. They go last, so that a repeat can still search
// for them. It also wakes the events that have waited.
func (j *job) finish(ctx context.Context, uids []string) error {
	return j.store.DB.Run(ctx, pg.Options{Access: pg.Unlocked}, func(t *pg.Tx) error {
		t.ChangedUsers = uids
		t.QueueIndexPlans()
		t.QueueCustomPlans()
		if err := t.Flush(); err != nil {
			return err
		}
		t.QueueStandbyWait() // An earlier run may have done all the writing, and died before a standby had it.
		t.Queue(`
			update grantworker.parked_events set due_at = grantworker.now() where id = any (array(
				select id from grantworker.parked_events where array_position('{waiting}', reason) is not null and detail = $1 for update skip locked))`,
			decide.ErasingSentence)
		t.Queue(`update grantworker.ledger set detail = null where uid = any ($1) and purpose = 'rename' and detail is not null`, j.pseudonyms(uids))
		t.Queue(`delete from grantworker.users where uid = any ($1)`, uids)
		t.Queue(`update grantworker.erasures set unfinished = false where hash = any ($1) and unfinished`,
			pg.Column(uids, func(uid string) []byte { return new(j.set.Hash(uid))[:] }))
		return nil
	})
}
