package store

import (
	"context"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Preview makes the decisions that settling would, and writes nothing. Each
// batch is decided as if the earlier ones had been settled. It needs only a
// role that can read, and is for one goroutine.
type Preview struct {
	store *Store
	plan  *decide.Plan
}

// NewPreview starts a preview of about that many events.
func (s *Store) NewPreview(events int) *Preview {
	return &Preview{s, decide.NewPlan(events)}
}

// Decide returns what would become of the next batch, of up to a few thousand events.
func (p *Preview) Decide(ctx context.Context, events []grants.Event) (verdicts []grants.Verdict, err error) {
	err = p.store.DB.Read(ctx, func(t *pg.Tx) error {
		b := decide.Batch{Events: events}
		facts, err := readFacts(t, &b, 0, false, nil)
		if err != nil {
			return err
		}
		if verdicts, _, err = p.plan.Decide(t.Rules, facts, b); err != nil {
			return err
		}
		_, err = newlyParked(t, events, verdicts)
		return err
	})
	return verdicts, err
}

// Prune keeps a long preview small. Given the verdicts of the last batch, it
// forgets each entry whose boundary no later event will name.
func (p *Preview) Prune(verdicts []grants.Verdict, recurs func(i int) bool) {
	p.plan.Prune(verdicts, recurs)
}
