package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// maxRuleActions is how far back a history looks for what held an event up.
const maxRuleActions = 1000

// historian queues the reads that fill a history.
type historian struct {
	*History
	t     *pg.Tx
	limit int
}

func (h historian) queueBackpack(uid string) {
	h.Backpack = new(Backpack)
	queueBackpackRead(h.t, uid, h.Backpack)
}

// readDetails reads spends' reasons, exchanges' prices and the contents of partly refunded bundles.
func (h historian) readDetails() error {
	if err := h.t.Flush(); err != nil {
		return err
	}
	var needs decide.Needs
	for _, l := range h.Spends {
		if l.Purpose == decide.ForUse || l.Purpose == decide.ForRename {
			needs.Receipts = append(needs.Receipts, l.Boundary)
		}
	}
	for _, e := range h.Entries {
		if needs.Bundles = append(needs.Bundles, e.PastBundles()...); e.Source == grants.SourceExchange {
			needs.Entries = append(needs.Entries, grants.Boundary{Source: grants.SourceRequest, BusinessID: e.BusinessID})
		}
	}
	needs.Receipts, needs.Entries, needs.Bundles = inOrder(needs.Receipts), inOrder(needs.Entries), slices.Collect(maps.Keys(pg.Set(needs.Bundles)))
	facts := decide.NewFacts()
	ledger.QueueRead(h.t, needs, facts)
	err := h.t.Flush()
	h.Contents, h.Requests = facts.Contents, map[string]*decide.Entry{}
	for b, e := range facts.Entries {
		h.Requests[b.BusinessID] = e
	}
	return err
}

func inOrder(boundaries []grants.Boundary) []grants.Boundary {
	slices.SortFunc(boundaries, grants.Boundary.Compare)
	return slices.Compact(boundaries)
}

// lineList is where the newest lines that meet a condition go, and the count of them all.
type lineList struct {
	where string
	into  *[]decide.Line
	total *int64
}

// queueUserLines fills all the lists from one pass over a user's lines. The parameters
// of the conditions start at $3.
func (h historian) queueUserLines(uid string, lists []lineList, args ...any) {
	var parts []string
	for i, list := range lists {
		parts = append(parts, fmt.Sprintf(`(select %d, (select count(*) from lines where %s), `+ledger.LineColumns+` from lines where %[2]s
			order by settled_at desc, source desc, business_id desc, line desc limit $2)`, i, list.where))
	}
	var (
		i     int
		total int64
		s     ledger.LineScanner
	)
	h.t.QueueRows(`with lines as materialized (select xmin, ctid, * from grantworker.ledger where uid = $1) `+strings.Join(parts, " union all "),
		append([]any{uid, h.limit}, args...), append([]any{&i, &total}, s.Fields()...),
		func() error {
			l, err := s.Line()
			*lists[i].into, *lists[i].total = append(*lists[i].into, l), total
			return err
		})
}

// queueEvents reads parked and dismissed events, and what operators did to them.
// The parameters of where start at $2.
func (h historian) queueEvents(where string, args ...any) {
	var p ParkedEvent
	limited := append([]any{h.limit}, args...)
	// The start of a payload is enough to tell what a sound event asks for.
	h.t.QueueRows(`select `+parkedColumns+`, substring(payload for 8192), count(*) over ()
		from grantworker.parked_events where `+where+` order by parked_at desc, id desc limit $1`,
		limited, append(p.fields(), &p.Payload, &h.Totals.Parked), func() error { h.Parked = append(h.Parked, p); return nil })
	h.t.QueueRows(`select `+parkedColumns+`, ''::bytea, count(*) over ()
		from (select parked_id id, null::timestamptz due_at, * from grantworker.dismissed_events) d
		where `+where+` order by dismissed_at desc limit $1`,
		limited, append(p.fields(), &p.Payload, &h.Totals.Dismissed), func() error { h.Dismissed = append(h.Dismissed, p); return nil })
	h.queueActions(&h.Actions, &h.Totals.Actions, where, limited...)
}

// queueActions counts all the matching actions too, unless total is nil.
func (h historian) queueActions(into *[]action.Record, total *int64, where string, args ...any) {
	var a action.Record
	count := "count(*) over ()"
	if total == nil {
		count, total = "0", new(int64)
	}
	h.t.QueueRows(`select acted_at, acted_by, note, action, summary, coalesce(source, ''), coalesce(business_id, ''),
			coalesce(uid, ''), coalesce(campaign, ''), coalesce(item_id, 0), `+count+`
		from grantworker.actions where `+where+` order by acted_at desc, id desc limit $1`,
		args, []any{&a.At, &a.By.Name, &a.By.Note, &a.Verb, &a.Summary, &a.Source, &a.BusinessID, &a.UID, &a.Campaign, &a.ItemID, total},
		func() error { *into = append(*into, a); return nil })
}
