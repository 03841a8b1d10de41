package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

const (
	// MaxParkedPage is the most events that one page lists.
	MaxParkedPage = 1000
	// reportTimeout bounds an operator's read that may select many parked events.
	reportTimeout = time.Minute
)

// ParkedEvent is an event that is parked, or was until a person dismissed it.
type ParkedEvent struct {
	ID         int64         `json:"id"`
	ParkedAt   time.Time     `json:"parked_at"`
	ReceivedAt time.Time     `json:"received_at,omitzero"`
	DueAt      time.Time     `json:"due_at,omitzero"`
	Type       string        `json:"type"`
	Source     string        `json:"source"`
	BusinessID string        `json:"business_id,omitempty"`
	UID        string        `json:"uid,omitempty"`
	Reason     grants.Reason `json:"reason"`
	Detail     string        `json:"detail"`
	// Payload is left out of lists. It is whatever bytes were sent.
	Payload []byte `json:"-"`
	// Size is the length of the payload.
	Size int `json:"-"`
}

// parkedColumns go with [ParkedEvent.fields].
const parkedColumns = `id, parked_at, received_at, due_at, type, source, business_id, uid, reason, detail, length(payload)`

func (p *ParkedEvent) fields() []any {
	return []any{&p.ID, pg.OrZero(&p.ParkedAt), pg.OrZero(&p.ReceivedAt), pg.OrZero(&p.DueAt), &p.Type, &p.Source,
		(*zeronull.Text)(&p.BusinessID), (*zeronull.Text)(&p.UID), &p.Reason, &p.Detail, &p.Size}
}

// ParkedFilter selects the parked events that match all the fields that are set.
// The zero filter selects them all.
type ParkedFilter struct {
	IDs                                     []int64
	Reasons                                 []grants.Reason
	Type, Source, BusinessID, UID, Campaign string
	// Through leaves out higher ids, which were parked later.
	Through int64
}

// where returns the filter as SQL, with its arguments after those given.
func (f ParkedFilter) where(args ...any) (string, []any) {
	terms := []string{"true"}
	add := func(set bool, term string, arg any) {
		if set {
			args = append(args, arg)
			terms = append(terms, fmt.Sprintf(term, len(args)))
		}
	}
	add(len(f.IDs) > 0, "id = any ($%d)", f.IDs)
	// Only equality lets the index give one reason's events in their order.
	add(len(f.Reasons) == 1, "reason = ($%d::text[])[1]", words(f.Reasons))
	add(len(f.Reasons) > 1, "reason = any ($%d)", words(f.Reasons))
	add(f.Type != "", "type = $%d", f.Type)
	add(f.Source != "", "source = $%d", f.Source)
	add(f.BusinessID != "", "business_id = $%d", f.BusinessID)
	add(f.UID != "", "uid = $%d", f.UID)
	add(f.Campaign != "", "source = 'campaign' and business_id > $%d || ':' and business_id < $%[1]d || ';'", f.Campaign)
	add(f.Through != 0, "id <= $%d", f.Through)
	return strings.Join(terms, " and "), args
}

func words(reasons []grants.Reason) []string {
	return pg.Column(reasons, func(r grants.Reason) string { return string(r) })
}

// Validate refuses what could match nothing, which is likely a slip.
func (f ParkedFilter) Validate() error {
	for _, reason := range f.Reasons {
		if !slices.Contains(grants.ParkReasons(), reason) {
			return store.RequestErrorf("%s is not a reason for parking; those are %s", grants.Quote(string(reason)),
				strings.Join(words(grants.ParkReasons()), ", "))
		}
	}
	return store.CheckText(f.Type, f.Source, f.BusinessID, f.UID, f.Campaign)
}

// ParkedPage is part of a list of parked events, oldest first.
type ParkedPage struct {
	Events []ParkedEvent `json:"events"`
	// Next is the after that gives the next page, or 0 on the last.
	Next int64 `json:"next,omitzero"`
}

// ListParked returns up to limit of the events whose id is above after.
func ListParked(ctx context.Context, s *store.Store, filter ParkedFilter, after int64, limit int) (page ParkedPage, err error) {
	limit = min(max(limit, 1), MaxParkedPage)
	err = searchParked(ctx, s, filter, func(t *pg.Tx) {
		var p ParkedEvent
		where, args := filter.where(after, limit+1)
		t.QueueRows(`select `+parkedColumns+` from grantworker.parked_events where id > $1 and `+where+` order by id limit $2`,
			args, p.fields(), func() error { page.Events = append(page.Events, p); return nil })
	})
	if len(page.Events) > limit {
		page.Events, page.Next = page.Events[:limit], page.Events[limit-1].ID
	}
	return page, err
}

// PreviousParked returns the after of the page that comes before the one at after, if there is one.
func PreviousParked(ctx context.Context, s *store.Store, filter ParkedFilter, after int64, limit int) (previous int64, exists bool, err error) {
	err = searchParked(ctx, s, filter, func(t *pg.Tx) {
		where, args := filter.where(after, limit)
		t.QueueRows(`select case when count(*) > $2::bigint then min(id) else 0 end, count(*) > 0
			from (select id from grantworker.parked_events where id <= $1 and `+where+` order by id desc limit $2::bigint + 1) p`,
			args, []any{&previous, &exists}, nil)
	})
	return previous, exists, err
}

// searchParked runs queries that have a filter.
func searchParked(ctx context.Context, s *store.Store, filter ParkedFilter, queue func(*pg.Tx)) error {
	if err := filter.Validate(); err != nil {
		return err
	}
	return s.DB.Run(ctx, pg.Options{Access: pg.Snapshot, Timeout: reportTimeout}, func(t *pg.Tx) error {
		t.QueueCustomPlans()
		queue(t)
		return nil
	})
}

// ParkedByID returns one event with its payload, or a [store.NotFoundError].
func ParkedByID(ctx context.Context, s *store.Store, id int64) (p ParkedEvent, err error) {
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		t.QueueRows(`select `+parkedColumns+`, payload from grantworker.parked_events where id = $1`,
			[]any{id}, append(p.fields(), &p.Payload), nil)
		return nil
	})
	if err == nil && p.Reason == "" {
		err = NotParked(id)
	}
	return p, err
}

// NotParked is the error for an id that no parked event has.
func NotParked(id int64) error {
	return store.NotFoundError(fmt.Sprintf("no parked event has the id %d; it may have been settled or discarded since", id))
}

// QueueParked reads all the events that a filter selects, without their payloads, in
// a transaction that is going to act on them.
func QueueParked(t *pg.Tx, filter ParkedFilter, into *[]ParkedEvent) {
	var p ParkedEvent
	where, args := filter.where()
	t.QueueRows(`select `+parkedColumns+` from grantworker.parked_events where `+where+` order by id`,
		args, p.fields(), func() error { *into = append(*into, p); return nil })
}
