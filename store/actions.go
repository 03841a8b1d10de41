package store

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/grantworker/grantworker/grants"
)

// maxTextBytes bounds what an operator types: a name, a note, a filter.
const maxTextBytes = 1000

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
	// Verb is apply, pause, resume, retry, correct, discard, revoke or import.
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

// RequestError is a request that cannot be met as it stands, as opposed to a
// failure. Nothing was changed.
type RequestError string

func (e RequestError) Error() string { return string(e) }

func requestErrorf(format string, args ...any) error {
	return RequestError(fmt.Sprintf(format, args...))
}

// NotFoundError is a request about something that does not exist. Nothing was changed.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// checkText refuses what Postgres cannot take as text.
func checkText(texts ...string) error {
	for _, text := range texts {
		if len(text) > maxTextBytes || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return requestErrorf("%s must be UTF-8 text of at most 1,000 bytes", grants.Quote(text))
		}
	}
	return nil
}
