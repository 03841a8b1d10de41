package checker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// State is what a fleet has left behind.
type State struct {
	Traces map[workload.Key]*Trace
	Likes  map[string]workload.Likes
	Parked []Parked
	// ParkedResults are under their ids. Those with the reason failed, which does not last, are in Failed.
	ParkedResults map[string]Parking
	Failed        map[string]Failure
	// Spends are under their Idempotency-Keys, and Names under their users.
	Spends map[string]Spend
	Names  map[string]string
	// Key is that of pseudonyms. Remains are the rows that still name an erased user.
	Key     []byte
	Remains []string
}

// Trace is all that there is of one boundary.
type Trace struct {
	Receipts []Receipt
	Rows     []Row
	// Results leave out exact repeats, which the stream may hold.
	Results []Result
}

// Receipt is a row of receipts.
type Receipt struct {
	UID, Asked, Outcome, Reason string
	Revision                    int
	SettledAt                   time.Time
}

// Row is a backpack row, with what the ledger says was drawn on it.
type Row struct {
	UID string
	workload.Item
	Remaining, Revoked, Expired int
	// Drawn is what spends, refunds and support took and did not put back. Taken is support's part.
	Drawn, Taken int
	// End is zero if the row has none. LastDraw leaves out the row's own order, whose
	// shortfall is covered even by units that come back after their end.
	At, End, LastDraw time.Time
	// Ended says whether End had come when the row was read.
	Ended bool
}

// Parking is what a parked event and its result have in common.
type Parking struct{ Source, BusinessID, Reason string }

// Parked is a parked event.
type Parked struct {
	Parking
	Payload string
}

// Failure is the news that an event was parked as failed.
type Failure struct {
	Parking
	At time.Time
}

// Spend is all that one request took.
type Spend struct {
	UID string
	workload.Item
}

// NewState returns the state of a fleet that has done nothing.
func NewState() *State {
	return &State{
		Traces: map[workload.Key]*Trace{}, Likes: map[string]workload.Likes{}, ParkedResults: map[string]Parking{},
		Failed: map[string]Failure{}, Spends: map[string]Spend{}, Names: map[string]string{},
	}
}

func (s *State) trace(key workload.Key) *Trace {
	t := s.Traces[key]
	if t == nil {
		t = new(Trace)
		s.Traces[key] = t
	}
	return t
}

func (t *Trace) given() workload.Items {
	items := make([]workload.Item, len(t.Rows))
	for i, row := range t.Rows {
		items[i] = row.Item
	}
	return workload.Total(items, false)
}

// ReadDatabase adds what is in Postgres.
func (s *State) ReadDatabase(ctx context.Context, db *pgx.Conn) error {
	each := func(sql string, dest []any, fn func() error) error {
		rows, _ := db.Query(ctx, sql) // the error comes with the rows
		_, err := pgx.ForEachRow(rows, dest, fn)
		return err
	}
	var (
		key           workload.Key
		receipt       Receipt
		row           Row
		end, lastDraw pgtype.Timestamptz
		likes         workload.Likes
		parked        Parked
		payload       []byte
		spend         Spend
		id, name      string
	)
	return errors.Join(
		s.readErasure(ctx, db),
		each(`select source, business_id, uid, asked, outcome, coalesce(reason, ''), revision, settled_at from grantworker.receipts`,
			[]any{&key.Source, &key.ID, &receipt.UID, &receipt.Asked, &receipt.Outcome, &receipt.Reason, &receipt.Revision, &receipt.SettledAt},
			func() error { t := s.trace(key); t.Receipts = append(t.Receipts, receipt); return nil }),
		each(`select idempotent, uid, item_id, quantity, remaining, revoked_quantity, expired_quantity, coalesce(drawn, 0), coalesce(taken, 0),
				created_at, valid_until, last_draw, coalesce(valid_until <= statement_timestamp(), false)
			from grantworker.user_backpack left join (
				select drawn_source source, drawn_id business_id, item_id, sum(quantity)::bigint drawn,
					sum(quantity) filter (where purpose = 'take')::bigint taken, max(settled_at) filter (where quantity > 0 and drawn_id <> business_id) last_draw
				from grantworker.ledger where purpose <> 'expiry' group by 1, 2, 3) draws using (source, business_id, item_id)`,
			[]any{&id, &row.UID, &row.ID, &row.Quantity, &row.Remaining, &row.Revoked, &row.Expired, &row.Drawn, &row.Taken, &row.At, &end, &lastDraw, &row.Ended},
			func() (err error) {
				var source string
				source, key.ID, _ = strings.Cut(strings.TrimPrefix(id, strconv.Itoa(row.ID)+"_"), "_")
				if key.Source, err = strconv.Atoi(source); err != nil {
					return fmt.Errorf("a row of item %d has the key %q", row.ID, id)
				}
				t := s.trace(key)
				row.End, row.LastDraw = end.Time, lastDraw.Time
				t.Rows = append(t.Rows, row)
				return nil
			}),
		each(`select message_id, likers, like_count from grantworker.messages`,
			[]any{&id, &likes.Likers, &likes.Count}, func() error { s.Likes[id] = likes; return nil }),
		each(`select source, coalesce(business_id, ''), reason, payload from grantworker.parked_events`,
			[]any{&parked.Source, &parked.BusinessID, &parked.Reason, &payload},
			func() error { parked.Payload = string(payload); s.Parked = append(s.Parked, parked); return nil }),
		// A request's id is its token's name, a colon and its key. One that was denied has a line of no units.
		each(`select substr(business_id, strpos(business_id, ':') + 1), min(uid), min(item_id), sum(quantity)::bigint from grantworker.ledger
			where source = 7 and purpose <> 'expiry' and quantity <> 0 group by 1`,
			[]any{&id, &spend.UID, &spend.ID, &spend.Quantity}, func() error { s.Spends[id] = spend; return nil }),
		each(`select uid, name from grantworker.users`, []any{&id, &name}, func() error { s.Names[id] = name; return nil }),
	)
}
