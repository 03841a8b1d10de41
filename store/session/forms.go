package session

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Outcome is what came of a form.
type Outcome struct {
	// Lines are sentences, the most important first.
	Lines []string `json:"lines"`
	// Warning means that not all was done as asked.
	Warning bool `json:"warning"`
	// Next is the page that shows the outcome, and Details one that has more on it.
	Next    string `json:"next"`
	Details string `json:"details"`
}

// BeginForm reports whether the caller is the one to act on a form. It is not if the form has
// an outcome, or if another began less than patience ago. The caller ends with [EndForm].
func BeginForm(ctx context.Context, s *store.Store, key string, patience time.Duration) (mine bool, err error) {
	err = write(ctx, s, func(t *pg.Tx) {
		t.QueueRows(`insert into grantworker.console_forms as f (key, sent_at) values ($1, now())
			on conflict (key) do update set sent_at = now() where f.outcome is null and f.sent_at < now() - $2::interval returning true`,
			[]any{key, patience}, []any{&mine}, nil)
	})
	return mine, err
}

// EndForm records the outcome. Without one, the form may be sent again.
func EndForm(ctx context.Context, s *store.Store, key string, outcome *Outcome) error {
	return write(ctx, s, func(t *pg.Tx) {
		if outcome == nil {
			t.Queue(`delete from grantworker.console_forms where key = $1 and outcome is null`, key)
		} else {
			t.Queue(`update grantworker.console_forms set outcome = $2 where key = $1`, key, outcome)
		}
	})
}

// OutcomeOf returns nil if the form has none.
func OutcomeOf(ctx context.Context, s *store.Store, key string) (outcome *Outcome, err error) {
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		t.QueueRows(`select outcome from grantworker.console_forms where key = $1`, []any{key}, []any{&outcome}, nil)
		return nil
	})
	return outcome, err
}
