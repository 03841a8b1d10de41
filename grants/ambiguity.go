package grants

import (
	"slices"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants/fieldhint"
)

// doubt is a field that is not read, although its name speaks of something that matters.
type doubt struct {
	quoted string // the name as a JSON string
	topics fieldhint.Topic
}

// doubtsOf returns those of the object's unknown fields that speak of the topics.
// It uses the object's list up.
func (o *object) doubtsOf(topics fieldhint.Topic) []doubt {
	doubts := o.doubts[:0]
	for _, d := range o.doubts {
		if d.topics &= topics; d.topics != 0 {
			doubts = append(doubts, d)
		}
	}
	if topics&fieldhint.Quantity != 0 && o.has(fieldAmount) {
		doubts = append(doubts, doubt{`"amount"`, fieldhint.Quantity})
	}
	if len(doubts) == 0 {
		return nil
	}
	return doubts
}

// IgnoredFields are the unknown fields that are known to be harmless. Like those
// of known fields, their names match whatever their case and underscores.
type IgnoredFields map[string]bool

// Add adds a name, and reports whether it is new.
func (f IgnoredFields) Add(name string) bool {
	size := len(f)
	f[string(appendFolded(nil, []byte(name)))] = true
	return len(f) > size
}

const quotedValidUntil = `"valid_until"`

// End is the end that the event gives its consumables, or zero if it gives none.
func (e *Event) End(ignored IgnoredFields) time.Time {
	if e.ValidUntil.IsZero() || ignored["validuntil"] && !e.ByOperator {
		return time.Time{}
	}
	return e.ValidUntil
}

// Ambiguity names the unknown fields that would make a default a guess, in a
// sentence. It is empty if there are none but ignored ones.
func (e *Event) Ambiguity(ignored IgnoredFields) string {
	const mostNamed = 5
	var (
		names  []string
		topics fieldhint.Topic
	)
	for _, d := range e.doubts {
		if !e.End(ignored).IsZero() {
			d.topics &^= fieldhint.Expiry
		}
		if d.topics == 0 {
			continue
		}
		field, _ := unquote([]byte(d.quoted))
		if len(names) == mostNamed || ignored[string(appendFolded(make([]byte, 0, 32), field))] {
			continue
		}
		if name := Quote(string(field)); !slices.Contains(names, name) {
			names, topics = append(names, name), topics|d.topics
		}
	}
	if names == nil {
		return ""
	}
	fields, them := "the unknown field "+names[0], "it"
	if len(names) > 1 {
		fields, them = "the unknown fields "+strings.Join(names, ", "), "them"
	}
	otherwise := ", or list " + them + " under ignore_fields in the catalog"
	switch {
	case len(names) == 1 && names[0] == quotedValidUntil:
		return "valid_until" + notATime + "; correct the event" + otherwise
	case e.Type == TypeRefund && len(e.Items) == 0:
		return fields + " may mean that only part of the order is refunded; correct the event" + otherwise
	case topics == fieldhint.Quantity:
		return fields + " may be the quantity, which is not given; give quantity" + otherwise
	case topics == fieldhint.Expiry:
		return fields + " may mean that the items expire; give valid_until" + otherwise
	}
	return fields + " may give a quantity or an expiry; correct the event" + otherwise
}

// StandIn reports an id that a program wrote for lack of one, such as "undefined".
// That makes an event malformed, unless it copies or refunds one that was settled
// before such ids were noticed. Only a receipt can tell, so it is no [Event.Flaw].
func (e *Event) StandIn() error {
	var field, id string
	switch e = e.Sent(); {
	case standsIn(e.ID):
		field, _ = e.fieldNames()
		id = e.ID
	case standsIn(e.UID):
		_, field = e.fieldNames()
		id = e.UID
	case standsIn(e.RefundID):
		field, id = fieldNames[fieldRefundID], e.RefundID
	case standsIn(e.LikerUID):
		field, id = fieldNames[fieldLikerUID], e.LikerUID
	default:
		return nil
	}
	return fieldErrorf(field, "is %s, which programs write for a missing value; give the real id", Quote(id))
}

func standsIn(id string) bool {
	if id == "" {
		return false
	}
	switch id[0] {
	case 'n', 'N':
		return len(id) <= 4 && slices.ContainsFunc([]string{"null", "nil", "none", "nan"}, func(s string) bool { return strings.EqualFold(id, s) })
	case 'u', 'U':
		return len(id) == len("undefined") && strings.EqualFold(id, "undefined")
	case '[':
		return strings.EqualFold(id, "[object Object]")
	}
	return id == "00000000-0000-0000-0000-000000000000"
}
