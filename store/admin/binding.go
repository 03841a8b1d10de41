package admin

import (
	"context"
	"errors"
	"time"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
	"github.com/grantworker/grantworker/store/report"
)

// ErrRebound means that someone else bound the database or the stream first.
var ErrRebound = errors.New("the binding has changed meanwhile; try again")

// Rebinding is a change of the database's binding.
type Rebinding struct {
	// Replaces is the time of the binding that was read, if there was one.
	Replaces time.Time
	To       report.Binding
	// By and Summary are for an operator's adoption. A worker leaves them out.
	By      *action.Operator
	Summary string
}

// Bind commits the change only if markStream succeeds. That runs while the binding
// is locked, so if two try at once, the loser changes neither the database nor the stream.
func Bind(ctx context.Context, s *store.Store, r Rebinding, markStream func() error) error {
	return s.DB.Run(ctx, pg.Options{Access: pg.Unlocked}, func(t *pg.Tx) error {
		var won bool
		t.QueueRows(`
			insert into grantworker.binding as b (stream, since, servers) values ($1, $2, $3)
			on conflict (only_row) do update set stream = $1, since = $2,
				servers = case when b.since = $2 then array(select distinct unnest(b.servers || $3) order by 1) else $3 end
			where b.since in ($2, $4) returning true`,
			[]any{r.To.Stream, r.To.Since, r.To.Servers, r.Replaces}, []any{&won}, nil)
		if err := t.Flush(); err != nil {
			return err
		}
		if !won {
			return ErrRebound
		}
		// Another database may have acked events meanwhile, so recent acks prove nothing.
		t.Queue(`update grantworker.lane_marks set incarnation = ''`)
		if r.By != nil {
			action.Queue(t, *r.By, action.Record{Verb: "adopt", Summary: r.Summary})
		}
		return markStream()
	})
}
