package report

import (
	"context"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Fate is what is known of an event that is no longer parked. One that the workers
// settled by themselves leaves nothing under its number, only in its order's story.
type Fate struct {
	// Dismissed is the event, with its payload, if a person discarded or corrected it.
	Dismissed *ParkedEvent
	// Last is the last retry, correction or discard of it. Its Verb is "" if there was none.
	Last action.Record
}

// ReadFate returns a [store.NotFoundError] if no event was ever parked under the id.
func ReadFate(ctx context.Context, s *store.Store, id int64) (f Fate, err error) {
	var issued bool
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		var p ParkedEvent
		t.QueueRows(`select `+parkedColumns+`, payload from (select *, parked_id id, null::timestamptz due_at from grantworker.dismissed_events where parked_id = $1) d`,
			[]any{id}, append(p.fields(), &p.Payload), func() error { f.Dismissed = &p; return nil })
		a := &f.Last
		t.QueueRows(`select acted_at, acted_by, note, action, coalesce(source, ''), coalesce(business_id, '') from (
				select * from grantworker.actions where action in ('retry', 'correct', 'discard') and summary = any ($1) offset 0) a
			order by id desc limit 1`,
			[]any{[]string{action.OnParked("retried", id), action.OnParked("corrected", id), action.OnParked("discarded", id)}},
			[]any{&a.At, &a.By.Name, &a.By.Note, &a.Verb, &a.Source, &a.BusinessID}, nil)
		t.QueueRows(`select $1::bigint between 1 and coalesce(pg_sequence_last_value('grantworker.parked_events_id_seq'), 0)`, []any{id}, []any{&issued}, nil)
		return nil
	})
	if err == nil && !issued {
		err = store.NotFoundError("no event was ever parked under this number")
	}
	return f, err
}
