package store

import (
	"context"

	"github.com/grantworker/grantworker/grants"
)

// Preview makes the decisions that settling would, and writes nothing. Each
// batch is decided as if the earlier ones had been settled. It needs only a
// role that can read, and is for one goroutine.
type Preview struct {
	store *Store
	plan  *grants.Plan
}

// NewPreview starts a preview of about that many events.
func (s *Store) NewPreview(events int) *Preview {
	return &Preview{s, grants.NewPlan(events)}
}

// Decide returns what would become of the next batch, of up to a few thousand events.
func (p *Preview) Decide(ctx context.Context, events []grants.Event) (verdicts []grants.Verdict, err error) {
	err = p.store.pipeline(ctx, txOptions{access: snapshot}, func(ctx context.Context, t *tx) error {
		facts := grants.NewFacts()
		if err := t.readFacts(ctx, events, never, facts); err != nil {
			return err
		}
		verdicts = p.plan.Decide(t.rules, facts, events, never)

		parked, known := parkings(events, verdicts), map[grants.Digest]bool{}
		digests := column(parked, func(p parking) []byte { return p.digest })
		t.queueDigestsRead("parked_events", digests, known)
		t.queueDigestsRead("dismissed_events", digests, known)
		err := t.flush(ctx)
		for _, p := range parked {
			if known[grants.Digest(p.digest)] {
				p.verdict.AlreadyParked()
			}
		}
		return err
	})
	return verdicts, err
}

// Prune keeps a long preview small. Given the verdicts of the last batch, it
// forgets each receipt whose boundary no later event will name.
func (p *Preview) Prune(verdicts []grants.Verdict, recurs func(i int) bool) {
	p.plan.Prune(verdicts, recurs)
}
