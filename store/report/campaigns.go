package report

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Campaign is where a campaign's events stand. Sent is the sum of the other counts.
type Campaign struct {
	Name string `json:"name"`
	Sent int64  `json:"sent"`
	// Waiting are still in the stream. Parked are held up by anything but their time.
	Waiting   int64 `json:"waiting"`
	Scheduled int64 `json:"scheduled"`
	Parked    int64 `json:"parked"`
	Granted   int64 `json:"granted"`
	Refused   int64 `json:"refused"`
	Revoked   int64 `json:"revoked"`
	// FirstSettled and LastSettled are when its receipts first and last changed.
	FirstSettled time.Time `json:"first_settled,omitzero"`
	LastSettled  time.Time `json:"last_settled,omitzero"`
	NextDue      time.Time `json:"next_due,omitzero"`
	// ClosedAt is when the whole campaign was revoked.
	ClosedAt time.Time `json:"closed_at,omitzero"`
}

// Campaigns counts from one snapshot, the newest first: all campaigns, or the one that is named.
// unacked gives the business ids of campaigns' events that may still be in the stream, a message at
// a time. It must start no later than the first that was unacked before this call, and may be nil.
func Campaigns(ctx context.Context, s *store.Store, only string, unacked iter.Seq[[]string]) ([]Campaign, error) {
	if err := store.CheckText(only); err != nil {
		return nil, err
	}
	all := campaigns{}
	err := s.DB.Run(ctx, pg.Options{Access: pg.Snapshot, Timeout: pg.LongTimeout}, func(t *pg.Tx) error {
		t.QueueCustomPlans()
		all.queueCounts(t, only)
		if err := t.Flush(); err != nil || unacked == nil {
			return err
		}
		return all.countWaiting(t, only, unacked)
	})
	list := pg.Column(slices.Collect(maps.Values(all)), func(c *Campaign) Campaign {
		c.Sent = c.Waiting + c.Scheduled + c.Parked + c.Granted + c.Refused + c.Revoked
		return *c
	})
	now := time.Now()
	slices.SortFunc(list, func(a, b Campaign) int {
		return cmp.Or(cmp.Or(b.FirstSettled, now).Compare(cmp.Or(a.FirstSettled, now)), cmp.Compare(a.Name, b.Name))
	})
	if err == nil && only != "" && len(list) == 0 {
		err = noCampaign(only)
	}
	return list, err
}

func noCampaign(name string) error {
	return store.NotFoundError(fmt.Sprintf("nothing is known of a campaign named %s; `grantworker campaign list` has the names", grants.Quote(name)))
}

type campaigns map[string]*Campaign

func (all campaigns) named(name string) *Campaign {
	if all[name] == nil {
		all[name] = &Campaign{Name: name}
	}
	return all[name]
}

func (all campaigns) queueCounts(t *pg.Tx, only string) {
	var row Campaign
	t.QueueRows(`select name, sum(granted)::bigint, sum(refused)::bigint, sum(revoked)::bigint, min(first_at), max(last_at)
		from grantworker.campaign_counts where $1 = '' or name = $1 group by 1`,
		[]any{only}, []any{&row.Name, &row.Granted, &row.Refused, &row.Revoked, &row.FirstSettled, &row.LastSettled},
		func() error { *all.named(row.Name) = row; return nil })
	where, args := ParkedFilter{Type: grants.TypeCampaign, Campaign: only}.where()
	t.QueueRows(`select split_part(business_id, ':', 1), count(*) filter (where reason = 'scheduled'), count(*) filter (where reason <> 'scheduled'),
			min(due_at) filter (where reason = 'scheduled')
		from grantworker.parked_events where business_id like '_%:%' and `+where+` group by 1`,
		args, []any{&row.Name, &row.Scheduled, &row.Parked, pg.OrZero(&row.NextDue)},
		func() error {
			c := all.named(row.Name)
			c.Scheduled, c.Parked, c.NextDue = row.Scheduled, row.Parked, row.NextDue
			return nil
		})
	t.QueueRows(`select name, closed_at from grantworker.closed_campaigns where $1 = '' or name = $1`,
		[]any{only}, []any{&row.Name, &row.ClosedAt}, func() error { all.named(row.Name).ClosedAt = row.ClosedAt; return nil })
}

// isRecipient leaves out the receipt of a refund that came before its campaign's event.
const isRecipient = `(asked is distinct from '' or imported or reason is not null)`

// countWaiting counts the ids that the snapshot does not know yet, each once.
func (all campaigns) countWaiting(t *pg.Tx, only string, unacked iter.Seq[[]string]) error {
	seed, seen := maphash.MakeSeed(), map[uint64]bool{}
	t.QueueIndexPlans()
	for ids := range unacked {
		ids = slices.DeleteFunc(ids, func(id string) bool {
			if only != "" && !strings.HasPrefix(id, only+":") {
				return true
			}
			hash := maphash.String(seed, id)
			repeated := seen[hash]
			seen[hash] = true
			return repeated
		})
		var row Campaign
		t.QueueRows(`
			select split_part(w.id, ':', 1), count(*) from unnest($1::text[]) w (id)
			where not exists (select from grantworker.ledger where business_id = w.id and source = 4 and line = 0 and `+isRecipient+` offset 0)
				and not exists (select from (select type from grantworker.parked_events where business_id = w.id offset 0) p where type = 'campaign')
				and not exists (select from (select type from grantworker.dismissed_events where business_id = w.id offset 0) d where type = 'campaign')
			group by 1`,
			[]any{ids}, []any{&row.Name, &row.Waiting}, func() error { all.named(row.Name).Waiting += row.Waiting; return nil })
		if err := t.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// Recipient is one of a campaign's events that has reached the database.
type Recipient struct {
	UID string
	// Outcome is a receipt's, or else parked.
	Outcome grants.Outcome
	Reason  grants.Reason
	// At is when it was settled or parked, and DueAt when a scheduled one is to be delivered.
	At, DueAt time.Time
	// Given is a list such as 1:2,10:500 (item:quantity).
	Given string
}

// EachRecipient calls each for a campaign's receipts and then for its parked events, all
// from one snapshot and in the order of their uids' bytes.
func EachRecipient(ctx context.Context, s *store.Store, name string, each func(Recipient) error) error {
	var found bool
	err := readRecipients(ctx, s, name, "", 0, func(r Recipient) error { found = true; return each(r) })
	if err == nil && !found {
		return noCampaign(name)
	}
	return err
}

// Recipients returns up to limit of a campaign's recipients, from a uid on and in the order of their uids' bytes.
func Recipients(ctx context.Context, s *store.Store, name, fromUID string, limit int) (page []Recipient, err error) {
	err = readRecipients(ctx, s, name, fromUID, limit, func(r Recipient) error { page = append(page, r); return nil })
	slices.SortStableFunc(page, func(a, b Recipient) int { return strings.Compare(a.UID, b.UID) })
	page = slices.CompactFunc(page, func(a, b Recipient) bool { return a.UID == b.UID })
	return page[:min(len(page), limit)], err
}

// readRecipients reads up to limit receipts and as many parked events, or with 0 all.
func readRecipients(ctx context.Context, s *store.Store, name, fromUID string, limit int, each func(Recipient) error) error {
	if err := store.CheckText(name, fromUID); err != nil {
		return err
	}
	var r Recipient
	fields := []any{(*zeronull.Text)(&r.UID), &r.Outcome, (*zeronull.Text)(&r.Reason), &r.At, pg.OrZero(&r.DueAt), &r.Given}
	emit, args := func() error { return each(r) }, []any{name, fromUID, pg.Int(int64(limit))}
	const inRange = ` and business_id >= $1 || ':' || $2 and business_id < $1 || ';' order by business_id limit $3`
	return s.DB.Run(ctx, pg.Options{Access: pg.Snapshot, Timeout: pg.LongTimeout}, func(t *pg.Tx) error {
		t.QueueIndexPlans()
		t.QueueRows(`select uid, outcome, reason, settled_at, null::timestamptz, given from grantworker.receipts
			where source = 4 and `+isRecipient+inRange, args, fields, emit)
		t.QueueRows(`select uid, 'parked', reason, parked_at, case when reason = 'scheduled' then due_at end, ''
			from grantworker.parked_events where source = 'campaign' and type = 'campaign'`+inRange, args, fields, emit)
		return nil
	})
}
