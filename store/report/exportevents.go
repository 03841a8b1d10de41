package report

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// ExportedEvent is a parked or dismissed event. A scheduled one is parked with that reason.
type ExportedEvent struct {
	ID          int64     `json:"id,omitzero"`
	Type        string    `json:"type"`
	Source      string    `json:"source"`
	BusinessID  string    `json:"business_id,omitempty"`
	Reason      string    `json:"reason"`
	Detail      string    `json:"detail"`
	ReceivedAt  time.Time `json:"received_at,omitzero"`
	ParkedAt    time.Time `json:"parked_at,omitzero"`
	DueAt       time.Time `json:"due_at,omitzero"`
	DismissedAt time.Time `json:"dismissed_at,omitzero"`
	// Payload is the event as it was sent. One that is not UTF-8 is in PayloadBase64 instead.
	Payload       string `json:"payload,omitempty"`
	PayloadBase64 []byte `json:"payload_base64,omitempty"`
}

// ExportedAction is something that an operator did to the user's orders or events.
type ExportedAction struct {
	At         time.Time `json:"at"`
	By         string    `json:"by"`
	Action     string    `json:"action"`
	Summary    string    `json:"summary"`
	Note       string    `json:"note,omitempty"`
	Source     string    `json:"source,omitempty"`
	BusinessID string    `json:"business_id,omitempty"`
}

// linked selects the rows of a table that name the user, and those that name nobody
// but one of the user's orders, as a refund may.
func (x *exporter) linked(table string) (sql string, args []any) {
	sources := slices.Concat(catalog.BuiltInSources(), x.t.Rules.Catalog.Sources)
	return `(select * from grantworker.` + table + ` where uid = $1
		union all
		select r.* from grantworker.ledger l, lateral (select * from grantworker.` + table + ` where business_id = l.business_id offset 0) r
		where l.uid = $1 and l.line + 0 = 0 and l.purpose is null and r.uid is null and r.source = ($2::text[])[array_position($3::integer[], l.source)])`,
		[]any{x.uid, pg.Column(sources, func(s catalog.Source) string { return s.Name }), pg.Column(sources, func(s catalog.Source) int32 { return s.Number })}
}

// queueEvents reads a table, whose own columns give an id, a due time and a time of dismissal.
// Only its payload tells that a like is the user's, or that a malformed event names them.
func (x *exporter) queueEvents(table, own string) {
	var (
		e       ExportedEvent
		payload []byte
		linked  bool
	)
	named := regexp.MustCompile(`(?i:uid)"\s*:\s*(?:"` + regexp.QuoteMeta(x.uid) + `"|` + regexp.QuoteMeta(x.uid) + `\s*(?:[,}]|$))`)
	rows, args := x.linked(table)
	x.t.QueueRows(`
		with linked as `+rows+`
		select `+own+`, type, source, business_id, reason, detail, received_at, parked_at, payload, linked from (
			select *, true linked from linked
			union all
			select *, false from (
				select * from grantworker.`+table+` where type = 'like'
				union all select * from grantworker.`+table+` where reason = 'malformed' and (type || '') <> 'like' offset 0) e
			where position(convert_to($1, 'UTF8') in payload) > 0 and digest not in (select digest from linked)) found
		order by parked_at, 1`,
		args, []any{(*zeronull.Int8)(&e.ID), pg.OrZero(&e.DueAt), pg.OrZero(&e.DismissedAt), &e.Type, &e.Source, (*zeronull.Text)(&e.BusinessID),
			&e.Reason, &e.Detail, pg.OrZero(&e.ReceivedAt), pg.OrZero(&e.ParkedAt), &payload, &linked},
		func() error {
			if !linked && !named.Match(payload) {
				return nil
			}
			if !linked || e.Type == grants.TypeLike {
				payload = x.withoutOthers(payload, linked)
			}
			if !linked {
				e.BusinessID, e.Detail = "", "the event mentions the user"
			}
			return x.write(e.with(payload))
		})
}

// with adds the payload, and replaces a sentence that may name another user.
func (e ExportedEvent) with(payload []byte) ExportedEvent {
	e.ReceivedAt, e.ParkedAt, e.DueAt, e.DismissedAt = e.ReceivedAt.UTC(), e.ParkedAt.UTC(), e.DueAt.UTC(), e.DismissedAt.UTC()
	switch reason := grants.Reason(e.Reason); {
	case reason == grants.Conflict && (strings.Contains(e.Detail, `user "`) || strings.Contains(e.Detail, `users "`)):
		e.Detail = "another user has a claim to the same id"
	case reason == grants.Failed: // An error of Postgres may quote any row.
		e.Detail = "the database could not settle the event"
	}
	if utf8.Valid(payload) {
		e.Payload = string(payload)
	} else {
		e.PayloadBase64 = payload
	}
	return e
}

// withoutOthers blanks the other users of an event. Of one that is not the user's own it keeps only
// the fields that name them and the message that they liked, and of one that is no JSON object nothing.
func (x *exporter) withoutOthers(payload []byte, own bool) []byte {
	var members map[string]jsontext.Value
	if json.Unmarshal(payload, &members) != nil {
		return nil
	}
	for name, value := range members {
		text := string(value)
		_ = json.Unmarshal(value, &text) // A number keeps its digits.
		switch {
		case text == x.uid:
		case strings.Contains(strings.ToLower(name), "uid"):
			members[name] = jsontext.Value(`"(another user)"`)
		case !own && name != "message_id":
			delete(members, name)
		}
	}
	blanked, _ := json.Marshal(members, json.Deterministic(true)) // It was valid a moment ago.
	return blanked
}

func (x *exporter) queueActions() {
	var a ExportedAction
	rows, args := x.linked("actions")
	x.t.QueueRows(`select acted_at, acted_by, action, summary, note, source, business_id from `+rows+` linked order by id`,
		args, []any{&a.At, &a.By, &a.Action, &a.Summary, &a.Note, (*zeronull.Text)(&a.Source), (*zeronull.Text)(&a.BusinessID)},
		func() error { a.At = a.At.UTC(); return x.write(a) })
}
