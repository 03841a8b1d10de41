package report

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// MaxMatches bounds the lists of a search that have no bound of their own: names, and a ticket's users.
const MaxMatches = 50

// Matches are all that some text is the id or the name of.
type Matches struct {
	// Users have the text as their id, or made the request that has it.
	Users []decide.UserName
	// Named are the users whose names begin with the text, a whole match first. MoreNames
	// is where the next of them start from, if there are more.
	Named     []decide.UserName
	MoreNames string
	Orders    []OrderMatch
	// MoreTickets is the same for the gives and takes of a ticket, which are among Orders.
	MoreTickets string
	Campaigns   []string
}

// OrderMatch is an order, a message, or an event of any other type.
type OrderMatch struct {
	Source, ID, UID string
	// Outcome is empty if the event was discarded or corrected. A message has no At until it is rewarded.
	Outcome grants.Outcome
	Reason  grants.Reason
	At      time.Time
}

// SearchQuery is pasted text, and for a further page what [Matches] had in MoreNames or MoreTickets.
type SearchQuery struct{ Text, AfterName, AfterTicket string }

// Search looks the text up in every index that may hold it, and scans no table.
func Search(ctx context.Context, s *store.Store, q SearchQuery) (found Matches, err error) {
	if err := store.CheckText(q.Text, q.AfterName, q.AfterTicket); err != nil {
		return found, err
	}
	readings := decide.Readings(q.Text)
	if len(readings) == 0 {
		return found, nil
	}
	ids := readings
	if b, _, err := grants.ParseKey(readings[len(readings)-1]); err == nil {
		ids = append(slices.Clip(ids), b.BusinessID)
	}
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		set, err := t.Erased()
		if err != nil {
			return err
		}
		stored := slices.Clone(ids)
		for _, id := range ids {
			if set.User(id) != id {
				found.Users = append(found.Users, decide.UserName{UID: id})
			}
			if set.Len() > 0 {
				stored = append(stored, set.Pseudonym(id), set.HiddenID(grants.TypeCampaign, id))
			}
		}
		found.queueUsers(t, slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return set.User(id) != id }))
		found.queueOrders(t, stored)
		found.queueTickets(t, ids, q.AfterTicket)
		found.queueCampaigns(t, ids)
		if name, err := decide.NewUserName("", strings.Map(dropDirection, readings[len(readings)-1])); err == nil {
			found.queueNames(t, name.Key, q.AfterName)
		}
		return nil
	})
	return found, err
}

func dropDirection(r rune) rune {
	if unicode.Is(unicode.Bidi_Control, r) {
		return -1
	}
	return r
}

func (found *Matches) queueUsers(t *pg.Tx, ids []string) {
	var user decide.UserName
	t.QueueRows(`
		select id, coalesce((select name from grantworker.users where uid = id), '') from (
			select id from unnest($1::text[]) w (id)
			where exists (select from grantworker.ledger where uid = w.id offset 0) or exists (select from grantworker.users where uid = w.id offset 0)
				or exists (select from grantworker.parked_events where uid = w.id offset 0) or exists (select from grantworker.dismissed_events where uid = w.id offset 0)
				or exists (select from grantworker.messages where author_uid = w.id offset 0)
			union
			select uid from unnest($1::text[]) w (id), lateral (
				select uid from grantworker.ledger where (business_id, source, line) = (w.id, 7, 0) and uid <> '' offset 0) request) u
		order by 1`,
		[]any{ids}, []any{&user.UID, &user.Name}, func() error { found.Users = append(found.Users, user); return nil })
}

func (found *Matches) queueNames(t *pg.Tx, key, after string) {
	var user decide.UserName
	t.QueueRows(`select uid, name, name_key from grantworker.users where name_key >= $1 and name_key < $2 and name_key > $3 order by name_key limit $4`,
		[]any{key, key + string(unicode.MaxRune), after, MaxMatches + 1}, []any{&user.UID, &user.Name, &user.Key}, func() error {
			if len(found.Named) == MaxMatches {
				found.MoreNames = found.Named[MaxMatches-1].Key
			} else {
				found.Named = append(found.Named, user)
			}
			return nil
		})
}

// queueOrders keeps the first word on each: its receipt's, or else that of what waits for one.
func (found *Matches) queueOrders(t *pg.Tx, ids []string) {
	var (
		o      OrderMatch
		source int32
	)
	t.QueueRows(`
		select source, name, business_id, uid, outcome, reason, at from unnest($1::text[]) w (id), lateral (
			select 1, source, '', business_id, uid, outcome, reason, settled_at from grantworker.receipts where business_id = w.id and source <> 1
			union all
			select 2, 0, source, business_id, uid, 'parked', reason, parked_at from grantworker.parked_events where business_id = w.id
			union all
			select 3, 2, '', message_id, author_uid, 'counted', null, null from grantworker.messages where message_id = w.id
			union all
			select 4, 0, source, business_id, uid, '', null, dismissed_at from grantworker.dismissed_events where business_id = w.id
		offset 0) m (rank, source, name, business_id, uid, outcome, reason, at) where name <> 'registration' order by rank, source, business_id, at`,
		[]any{ids}, []any{&source, &o.Source, &o.ID, (*zeronull.Text)(&o.UID), &o.Outcome, (*zeronull.Text)(&o.Reason), pg.OrZero(&o.At)}, func() error {
			if source != 0 {
				o.Source = t.Rules.SourceName(source)
			}
			if !slices.ContainsFunc(found.Orders, func(other OrderMatch) bool { return other.Source == o.Source && other.ID == o.ID }) {
				found.Orders = append(found.Orders, o)
			}
			return nil
		})
}

// queueTickets goes by the record of actions, since the ledger may have any number of other ids that begin
// in the same way. The ids of a ticket's adjustments begin with it, and ; follows : in the order of bytes.
func (found *Matches) queueTickets(t *pg.Tx, tickets []string, after string) {
	o, n := OrderMatch{Source: grants.TypeAdjustment}, 0
	t.QueueRows(`
		select business_id, uid, outcome, settled_at from unnest($1::text[]) w (id), lateral (
			select business_id id from grantworker.actions
			where business_id > greatest(w.id || ':', $2::text collate "C") and business_id < w.id || ';' and action || '' in ('give', 'take') order by 1 limit $3) near,
			lateral (select * from grantworker.receipts where business_id = near.id and source = 6 offset 0) r
		order by 1 limit $3`,
		[]any{tickets, after, MaxMatches + 1}, []any{&o.ID, &o.UID, &o.Outcome, &o.At}, func() error {
			if n++; n > MaxMatches {
				found.MoreTickets = found.Orders[len(found.Orders)-1].ID
			} else {
				found.Orders = append(found.Orders, o)
			}
			return nil
		})
}

func (found *Matches) queueCampaigns(t *pg.Tx, names []string) {
	var name string
	t.QueueRows(`
		select id from unnest($1::text[]) w (id)
		where exists (select from grantworker.campaign_counts where name = w.id offset 0) or exists (select from grantworker.closed_campaigns where name = w.id offset 0)
			or (select business_id from grantworker.parked_events where source = 'campaign' and business_id > w.id || ':' order by 1 limit 1) < w.id || ';'`,
		[]any{names}, []any{&name}, func() error { found.Campaigns = append(found.Campaigns, name); return nil })
}
