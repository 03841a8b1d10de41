package erase

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/minio/minlz"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// A change rewrites one row, unless that has changed since it was read. The next pass sees to it then.
type change struct {
	// mention is set if the row is not stored under one of the users.
	mention bool
	sql     string
	args    []any
}

func (j *job) write(ctx context.Context, changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	for _, c := range changes {
		if j.found++; c.mention {
			j.report.Mentions++
		}
	}
	return j.run(ctx, pg.Unlocked, func(t *pg.Tx) error {
		for _, c := range changes {
			t.Queue(c.sql, c.args...)
		}
		return nil
	})
}

// looseAction selects the actions that may name a user, but are stored under none. An index has just this condition.
const looseAction = `uid is null and (note <> '' or business_id is not null)`

const erasedOutcome = `{"lines": ["This form was sent, and its outcome named a user who has since been erased."], "next": "/console/"}`

// sweepText goes through the text that no index ties to a user. Results are relayed within
// moments and tallies and forms are forgotten within days, so there is little of it.
func (j *job) sweepText(ctx context.Context) error {
	var changes []change
	err := j.run(ctx, pg.Snapshot, func(t *pg.Tx) error {
		var (
			row      pgtype.TID
			note, id string
			examples []string
		)
		t.QueueRows(`select ctid, note, coalesce(business_id, '') from grantworker.actions where `+looseAction, nil, []any{&row, &note, &id}, func() error {
			clean, cleanID := j.mentions.Note(note), j.mentions.Note(id)
			if j.set.Has(id) { // An order's number may equal a uid by chance.
				cleanID = id
			}
			if clean != note || cleanID != id {
				changes = append(changes, change{true, `update grantworker.actions set note = $3, business_id = nullif($4, '') where ctid = $1 and note = $2`,
					[]any{row, note, clean, cleanID}})
			}
			return nil
		})
		// A form keeps an outcome, or it could be sent again.
		t.QueueRows(`select key, outcome::text from grantworker.console_forms where outcome <> $1::text::jsonb`, []any{erasedOutcome}, []any{&id, &note}, func() error {
			if address, _ := url.PathUnescape(note); j.mentions.Within(note+address+strings.ReplaceAll(address, "+", " ")) || j.mentions.Note(note) != note {
				changes = append(changes, change{true, `update grantworker.console_forms set outcome = $2::text::jsonb where key = $1`, []any{id, erasedOutcome}})
			}
			return nil
		})
		t.QueueRows(`select ctid, examples from grantworker.run_outcomes`, nil, []any{&row, &examples}, func() error {
			if kept := slices.DeleteFunc(slices.Clone(examples), j.mentions.Within); len(kept) < len(examples) {
				changes = append(changes, change{true, `update grantworker.run_outcomes set examples = $3 where ctid = $1 and examples = $2`, []any{row, examples, kept}})
			}
			return nil
		})
		return nil
	})
	if err == nil {
		err = j.write(ctx, changes)
	}
	if err == nil {
		err = j.sweepOutbox(ctx)
	}
	return err
}

// sweepOutbox goes as far as the outbox reached when it began.
func (j *job) sweepOutbox(ctx context.Context) error {
	const chunkMessages = 64
	var ids []int64
	err := j.run(ctx, pg.Snapshot, func(t *pg.Tx) error {
		t.QueueRows(`select array(select id from grantworker.outbox order by id)`, nil, []any{&ids}, nil)
		return nil
	})
	for chunk := range slices.Chunk(ids, chunkMessages) {
		var changes []change
		if err == nil {
			changes, err = j.readOutbox(ctx, chunk)
		}
		if err == nil {
			err = j.write(ctx, changes)
		}
	}
	return err
}

func (j *job) readOutbox(ctx context.Context, ids []int64) (changes []change, err error) {
	err = j.run(ctx, pg.Snapshot, func(t *pg.Tx) error {
		var (
			id     int64
			uids   string
			packed []byte
		)
		t.QueueRows(`select id, uids, body from grantworker.outbox where id = any ($1)`, []any{ids}, []any{&id, &uids, &packed}, func() error {
			clean, err := j.cleanMessage(packed)
			if err != nil {
				return fmt.Errorf("outbox row %d: %w", id, err)
			} else if clean != nil {
				changes = append(changes, change{true, `update grantworker.outbox set uids = $3, body = $4 where id = $1 and body = $2`,
					[]any{id, packed, strings.Join(slices.DeleteFunc(strings.Split(uids, "\n"), j.set.Has), "\n"), clean}})
			}
			return nil
		})
		return nil
	})
	return changes, err
}

// cleanMessage returns nil for a message of results that needs no change.
func (j *job) cleanMessage(packed []byte) ([]byte, error) {
	body, err := minlz.Decode(nil, packed)
	if err != nil || !j.mentions.Within(string(body)) {
		return nil, err
	}
	var message struct {
		Results []result `json:"results"`
	}
	if err := json.Unmarshal(body, &message); err != nil {
		return nil, err
	}
	changed := false
	for i := range message.Results {
		changed = j.cleanResult(&message.Results[i]) || changed
	}
	if body, err = json.Marshal(message); err != nil || !changed {
		return nil, err
	}
	return minlz.Encode(nil, body, minlz.LevelFastest)
}

// result is the part of a [grants.Result] that may name a user.
type result struct {
	ID         string         `json:"id"`
	Source     string         `json:"source"`
	BusinessID string         `json:"business_id,omitempty"`
	UID        string         `json:"uid,omitempty"`
	Detail     string         `json:"detail,omitempty"`
	Rest       jsontext.Value `json:",embed"`
}

// cleanResult leaves an upstream its own ids, as the results of later events do.
func (j *job) cleanResult(r *result) (changed bool) {
	if !j.set.Has(r.UID) {
		old := r.Detail
		if r.Detail, _ = j.set.Sentence(old); r.UID == "" {
			r.Detail = j.mentions.Note(r.Detail)
		}
		return r.Detail != old
	}
	if r.UID, r.Detail = "", ""; !grants.UpstreamGivesIDs(r.Source) && r.BusinessID != "" {
		hidden := j.set.HiddenID(r.Source, r.BusinessID)
		r.ID, r.BusinessID = strings.Replace(r.ID, "_"+r.BusinessID+"_", "_"+hidden+"_", 1), hidden
	}
	return true
}
