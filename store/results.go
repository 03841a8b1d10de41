package store

import (
	"bytes"
	"strings"
	"sync"

	"github.com/minio/minlz"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Compressing needs room for the whole input, though it fills a tenth.
var encodeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// queueResults writes the batch's results to the outbox, a row for each subject.
// The ids of its messages are known once the transaction has committed.
func queueResults(t *pg.Tx, done Settled, sales []decide.Sale) (ids []outboxID, err error) {
	scratch := encodeBuffers.Get().(*[]byte)
	defer encodeBuffers.Put(scratch)
	messages := append(grants.Results(done.Events, done.Verdicts, t.Now), grants.Results(
		pg.Column(sales, func(s decide.Sale) grants.Event { return s.Event }), pg.Column(sales, func(s decide.Sale) grants.Verdict { return s.Verdict }), t.Now)...)
	ids = make([]outboxID, len(messages))
	for i, m := range messages {
		if *scratch, err = minlz.Encode((*scratch)[:cap(*scratch)], m.Body, minlz.LevelFastest); err != nil {
			return nil, err
		}
		t.QueueRows(`insert into grantworker.outbox (results, outcome, source, uids, body) values ($1, $2, $3, $4, $5) returning `+outboxIDColumns,
			[]any{m.Count, string(m.Outcome), m.Source, strings.Join(m.ChangedUsers, "\n"), bytes.Clone(*scratch)}, []any{&ids[i].row, &ids[i].created}, nil)
	}
	queueRunOutcomes(t, done.Events, done.Verdicts)
	return ids, nil
}

// queueRunOutcomes tallies the events that belong to a publisher run.
func queueRunOutcomes(t *pg.Tx, events []grants.Event, verdicts []grants.Verdict) {
	tallies := map[string]grants.Tally{}
	for i := range events {
		if e, v := &events[i], &verdicts[i]; e.Run != "" && v.Outcome != grants.Waiting && v.Outcome != grants.Duplicate {
			tally := tallies[e.Run]
			tally.Add(e, v)
			tallies[e.Run] = tally
		}
	}
	for run, tally := range tallies {
		for _, c := range tally {
			t.Queue(`insert into grantworker.run_outcomes (run, outcome, reason, events, examples) values ($1, $2, $3, $4, $5)`,
				run, string(c.Outcome), string(c.Reason), c.Events, c.Examples)
		}
	}
}
