package report

import (
	"cmp"
	"context"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Standing is where a boundary or an event stands, as of one moment. Any part may be nil.
type Standing struct {
	Rules   *catalog.Rules
	Entry   *decide.Entry
	Message *decide.Message
	Holdup  *Holdup
}

const holdupsWhere = `
	select reason, detail, dismissed from (
		select digest, type, source, business_id, reason, detail, false dismissed, id from grantworker.parked_events
		union all
		select digest, type, source, business_id, reason, detail, true, parked_id from grantworker.dismissed_events) h
	where `

// BoundaryStanding looks up one id of a source, which need not be declared.
// The holdup is that of the boundary's oldest parked event.
func BoundaryStanding(ctx context.Context, s *store.Store, source, id string) (Standing, error) {
	return standing(ctx, s, func(t *pg.Tx, st *Standing) (err error) {
		if id, err = storedID(t, source, id); err != nil {
			return err
		}
		return st.read(t, source, id, `business_id = $1 and source = $2 order by dismissed, type in ('refund', 'refund_reversal'), id limit 1`, id, source)
	})
}

// EventStanding looks up an event's boundary, and the holdup of that very event.
// What it finds of an erased user has the ids that the event names.
func EventStanding(ctx context.Context, s *store.Store, e *grants.Event) (Standing, error) {
	return standing(ctx, s, func(t *pg.Tx, st *Standing) error {
		events, err := asStored(t, []grants.Event{*e})
		if err != nil {
			return err
		}
		stored := &events[0]
		err = st.read(t, e.SourceName(), stored.BusinessID(), `digest = any ($1) order by dismissed limit 1`, store.DigestsOf(e))
		if st.Entry = st.Entry.AsSent(stored); e.Type == grants.TypeLike && grants.IsPseudonym(stored.UID) {
			st.Message = cmp.Or(st.Message, &decide.Message{}) // An erased author's likes are done with, although none is counted.
			st.Message.AuthorUID = e.UID
		}
		return err
	})
}

func standing(ctx context.Context, s *store.Store, read func(*pg.Tx, *Standing) error) (st Standing, err error) {
	err = s.DB.Read(ctx, func(t *pg.Tx) error { return read(t, &st) })
	return st, err
}

// read needs a transaction that has been flushed.
func (st *Standing) read(t *pg.Tx, source, id, holdup string, args ...any) (err error) {
	st.Rules = t.Rules
	var found Holdup
	t.QueueRows(holdupsWhere+holdup, args, []any{&found.Reason, &found.Detail, &found.Dismissed},
		func() error { st.Holdup = &found; return nil })
	if st.Entry, st.Message, err = readBoundary(t, source, id); st.Entry == nil {
		return err
	}
	t.QueueStandbyWait()
	// Whoever settled it may not have reached the cache yet, and a caller who
	// hears of a grant must find it in the backpack.
	t.ChangedUsers = append(t.ChangedUsers, st.Entry.UID)
	return err
}
