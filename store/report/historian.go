package report

import (
	"strconv"

	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/action"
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

// queueUserLines reads the newest of a user's lines that meet a condition, and counts
// them all. The user is $1.
func (h historian) queueUserLines(into *[]decide.Line, total *int64, where string, args ...any) {
	from := ` from grantworker.ledger where uid = $1 and ` + where
	h.t.QueueRows(`select count(*)`+from, args, []any{total}, nil)
	queueLines(h.t, into, `select `+lineColumns+from+` order by settled_at desc, source desc, business_id desc, line desc limit $`+strconv.Itoa(len(args)+1),
		append(args, h.limit)...)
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
