package store

import (
	"bytes"
	"strings"
	"sync"

	"github.com/minio/minlz"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Compressing needs room for the whole input, though it fills a tenth.
var encodeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// queueResults writes the batch's results to the outbox, a row for each subject.
func queueResults(t *pg.Tx, done Settled) (anyResults bool, err error) {
	scratch := encodeBuffers.Get().(*[]byte)
	defer encodeBuffers.Put(scratch)
	for _, m := range grants.Results(done.Events, done.Verdicts, t.Now) {
		if *scratch, err = minlz.Encode((*scratch)[:cap(*scratch)], m.Body, minlz.LevelFastest); err != nil {
			return false, err
		}
		t.Queue(`insert into grantworker.outbox (results, outcome, source, uids, body) values ($1, $2, $3, $4, $5)`,
			m.Count, string(m.Outcome), m.Source, strings.Join(m.ChangedUsers, "\n"), bytes.Clone(*scratch))
		anyResults = true
	}
	queueRunOutcomes(t, done.Events, done.Verdicts)
	return anyResults, nil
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
