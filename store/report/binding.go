package report

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/schema"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Identity tells a database from others, and from copies of itself.
type Identity struct {
	// Origin is the time of the first migration, so every backup has it, however old.
	Origin string
	// Copy differs in a database that was loaded from a dump.
	Copy string
	// Started differs on another server, and after a restart.
	Started string
}

// Binding is the database's side of its tie to a stream.
type Binding struct {
	// Stream is empty before the first contact.
	Stream  string
	Since   time.Time
	Servers []string
}

// ReadBinding also returns the database's time.
func ReadBinding(ctx context.Context, s *store.Store) (id Identity, b Binding, now time.Time, err error) {
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		t.QueueRows(`
			select to_char(min(tstamp), 'YYYY-MM-DD"T"HH24:MI:SS.US'),
				concat((select oid from pg_database where datname = current_database()), '.', '`+schema.VersionTable+`'::regclass::oid),
				extract(epoch from pg_postmaster_start_time())::text, now()
			from `+schema.VersionTable, nil, []any{&id.Origin, &id.Copy, &id.Started, &now}, nil)
		t.QueueRows(`select stream, since, servers from grantworker.binding`, nil, []any{&b.Stream, &b.Since, &b.Servers}, nil)
		return nil
	})
	return id, b, now, err
}

// CountKnown says how many of a few events the database has settled or parked.
func CountKnown(ctx context.Context, s *store.Store, events []grants.Event) (known int, err error) {
	parked, err := Holdups(ctx, s, events)
	if err != nil {
		return 0, err
	}
	verdicts, err := s.NewPreview(len(events)).Decide(ctx, events)
	for i := range verdicts {
		if _, isParked := parked[i]; isParked || verdicts[i].Outcome == grants.Duplicate {
			known++
		}
	}
	return known, err
}
