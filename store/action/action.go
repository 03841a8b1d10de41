// Package action records what operators do, and why.
package action

import (
	"fmt"
	"strings"
	"time"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Operator is who takes an action, and why.
type Operator struct {
	Name string
	Note string
}

// Check says what keeps the operator from being recorded.
func (o Operator) Check() error {
	if strings.TrimSpace(o.Name) == "" {
		return store.RequestError("the operator's name is missing; every action is recorded with who took it")
	}
	return store.CheckText(o.Name, o.Note)
}

// Record is something that an operator did.
type Record struct {
	At time.Time
	By Operator
	// Verb is apply, pause, resume, retry, correct, discard, revoke, reinstate, give, take, import, accept or adopt.
	Verb string
	// Summary completes a sentence that begins with the operator's name: "paused item 11".
	Summary string

	// What it was done to, as far as these apply.
	Source, BusinessID, UID, Campaign string
	ItemID                            int64
}

// Queue records actions, so that they commit with what they describe, and have its time.
func Queue(t *pg.Tx, by Operator, actions ...Record) {
	t.Queue(`
		insert into grantworker.actions (acted_at, acted_by, note, action, summary, source, business_id, uid, campaign, item_id)
		select coalesce($10, grantworker.now()), $1, $2, verb, summary, nullif(source, ''), nullif(id, ''), nullif(uid, ''), nullif(campaign, ''), nullif(item, 0)
		from unnest($3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::bigint[])
			a (verb, summary, source, id, uid, campaign, item)`,
		by.Name, by.Note,
		pg.Column(actions, func(a Record) string { return a.Verb }),
		pg.Column(actions, func(a Record) string { return a.Summary }),
		pg.Column(actions, func(a Record) string { return a.Source }),
		pg.Column(actions, func(a Record) string { return a.BusinessID }),
		pg.Column(actions, func(a Record) string { return a.UID }),
		pg.Column(actions, func(a Record) string { return a.Campaign }),
		pg.Column(actions, func(a Record) int64 { return a.ItemID }), pg.Time(t.Now))
}

// PauseTarget is a source or an item, never both.
type PauseTarget struct {
	Source string `json:"source,omitempty"`
	ItemID int64  `json:"item_id,omitzero"`
}

func (p PauseTarget) String() string {
	if p.Source != "" {
		return "the source " + p.Source
	}
	return fmt.Sprintf("item %d", p.ItemID)
}

// OnParked is the summary of an action on a parked event, by which [Record]s of it are found.
func OnParked(past string, id int64) string { return fmt.Sprintf("%s parked event %d", past, id) }
