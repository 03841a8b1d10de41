package store

import (
	"strings"
	"time"
)

// Operator is who takes an action, and why.
type Operator struct {
	Name string
	Note string
}

func (o Operator) check() error {
	if strings.TrimSpace(o.Name) == "" {
		return RequestError("the operator's name is missing; every action is recorded with who took it")
	}
	return checkText(o.Name, o.Note)
}

// Action is the record of something that an operator did.
type Action struct {
	At time.Time
	By Operator
	// Verb is apply, pause, resume, retry, correct, discard, revoke, import or accept.
	Verb string
	// Summary reads on from the operator's name.
	Summary string

	// What it was done to, as far as these apply.
	Source, BusinessID, UID, Campaign string
	ItemID                            int64
}

// queueActions records actions, which so commit with what they describe.
func (t *tx) queueActions(by Operator, actions ...Action) {
	t.queued.Queue(`
		insert into grantworker.actions (acted_at, acted_by, note, action, summary, source, business_id, uid, campaign, item_id)
		select now(), $1, $2, verb, summary, nullif(source, ''), nullif(id, ''), nullif(uid, ''), nullif(campaign, ''), nullif(item, 0)
		from unnest($3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::bigint[])
			a (verb, summary, source, id, uid, campaign, item)`,
		by.Name, by.Note,
		column(actions, func(a Action) string { return a.Verb }),
		column(actions, func(a Action) string { return a.Summary }),
		column(actions, func(a Action) string { return a.Source }),
		column(actions, func(a Action) string { return a.BusinessID }),
		column(actions, func(a Action) string { return a.UID }),
		column(actions, func(a Action) string { return a.Campaign }),
		column(actions, func(a Action) int64 { return a.ItemID }))
}
