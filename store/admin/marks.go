package admin

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// incarnation changes with whatever could take commits away: a restart, a failover,
// a copy of the database, or tables that were loaded again from a dump.
const incarnation = `concat_ws(' ', extract(epoch from pg_postmaster_start_time()),
	(select oid from pg_database where datname = current_database()),
	pg_relation_filenode('grantworker.ledger'), pg_relation_filenode('grantworker.lane_marks'))`

// Mark is how far the database is known to hold what a lane has acked. After a restore or a failover,
// the workers look up the events between HeldTo and DoubtedTo, and trim nothing while one is missing.
type Mark struct {
	StreamCreated time.Time
	Lane          string
	// HeldTo is the sequence up to which the database holds every event.
	HeldTo uint64
	// DoubtedTo is the sequence up to which an ack may be for a commit that is lost.
	DoubtedTo uint64
	// Behind means that an acked event was found missing, and that others may still be.
	Behind bool
	// Interrupted means that the database may have lost commits since the mark was
	// saved, or that it never was. The caller must then raise DoubtedTo.
	Interrupted bool

	incarnation string
}

// ReadMark returns a lane's mark.
func ReadMark(ctx context.Context, s *store.Store, streamCreated time.Time, lane string) (Mark, error) {
	m := Mark{StreamCreated: streamCreated, Lane: lane}
	err := s.DB.Read(ctx, func(t *pg.Tx) error {
		t.QueueRows(`
			select present, present is distinct from incarnation, coalesce(held_to, 0), coalesce(doubted_to, 0), behind_since is not null
			from (select `+incarnation+`) i (present) left join grantworker.lane_marks on stream_created = $1 and lane = $2`,
			[]any{streamCreated, lane}, []any{&m.incarnation, &m.Interrupted, &m.HeldTo, &m.DoubtedTo, &m.Behind}, nil)
		return nil
	})
	return m, err
}

// SaveMark stores a mark that [ReadMark] returned and the caller has moved on. It
// stores nothing if the database was interrupted in between, or if another replica
// has got further.
func SaveMark(ctx context.Context, s *store.Store, m Mark) (saved bool, err error) {
	err = s.DB.Run(ctx, pg.Options{Access: pg.Unlocked}, func(t *pg.Tx) error {
		t.QueueRows(`
			insert into grantworker.lane_marks as m (stream_created, lane, held_to, doubted_to, incarnation, behind_since)
			select $1, $2, $3, $4, $5, case when $6 then now() end where $5 = `+incarnation+`
			on conflict (stream_created, lane) do update set held_to = excluded.held_to, incarnation = excluded.incarnation,
				doubted_to = greatest(m.doubted_to, excluded.doubted_to),
				behind_since = case when $6 or excluded.held_to < m.doubted_to then coalesce(m.behind_since, excluded.behind_since) end
			where m.held_to <= excluded.held_to
			returning true`,
			[]any{m.StreamCreated, m.Lane, m.HeldTo, m.DoubtedTo, m.incarnation, m.Behind}, []any{&saved}, nil)
		return nil
	})
	return saved, err
}
