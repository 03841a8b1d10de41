package grants

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/grantworker/grantworker/grants/fieldhint"
)

// AppendMessage appends the events of one stream message, whose subject gave
// their type. The message is one event if it parses whole as a JSON object, and
// otherwise JSON Lines. An array that spans lines is one malformed event, although
// its last element would pass for a line. At least one event is appended; all share
// memory with data.
func AppendMessage(events []Event, typ string, data []byte) []Event {
	start := len(events)
	events = appendEvent(events, typ, data)
	if e := &events[start]; !e.notObject || bytes.IndexByte(e.Payload, '\n') < 0 || opensArray(e.Payload) {
		return events
	}
	whole := events[start]
	events = events[:start]
	for line := range bytes.Lines(whole.Payload) {
		if len(trim(line)) == 0 {
			continue
		}
		if len(events)-start == MaxMessageEvents {
			whole.Flaw = fmt.Sprintf("the message has more than %d lines; send fewer events in each", MaxMessageEvents)
			return append(events[:start], whole)
		}
		events = appendEvent(events, typ, line)
	}
	return events
}

// appendEvent decodes in place, since an event is too large to copy for nothing.
func appendEvent(events []Event, typ string, data []byte) []Event {
	events = append(events, Event{})
	_ = events[len(events)-1].parse(typ, data) // The event keeps its flaw.
	return events
}

// opensArray reports whether the first line begins a JSON array and does not end it.
func opensArray(data []byte) bool {
	if len(data) == 0 || data[0] != '[' {
		return false
	}
	first, _, _ := bytes.Cut(data, []byte("\n"))
	s := newScanner(first)
	defer scanners.Put(s)
	return errors.Is(s.decoder.SkipValue(), io.ErrUnexpectedEOF)
}

// trim removes white space and a byte-order mark.
func trim(data []byte) []byte {
	if len(data) > 1 && data[0] == '{' && data[len(data)-1] == '}' {
		return data
	}
	return bytes.Trim(data, " \t\r\n\uFEFF")
}

// Decode reads one JSON object as an event of the given type or, if typ is
// empty, of the type that the object names. A malformed event comes back with
// its Flaw set, and with whichever of its ids were sound.
func Decode(typ string, data []byte) (e Event) {
	_ = e.parse(typ, data) // The event keeps its flaw.
	return e
}

// Parse is [Decode] for callers that want the flaw as an error too: it is a
// [*FieldError] wherever one field is to blame. The error also reports what
// [Event.Validate] says of a stand-in id.
func Parse(typ string, data []byte) (e Event, err error) {
	if err = e.parse(typ, data); err == nil {
		err = e.validateIDs()
	}
	return e, err
}

func (e *Event) parse(typ string, data []byte) error {
	e.Type, e.Payload = typ, trim(data)
	var o object
	if err := o.scan(e.Payload); err != nil {
		e.notObject, e.FlawedForAnyType = true, true
		e.spoil(syntaxFlaw(err))
		return e.Validate()
	}
	e.read(&o)
	err := o.err
	if err == nil {
		err = e.validateForm()
	}
	if err != nil {
		e.spoil(err.Error())
	}
	return err
}

// spoil marks the event malformed, and drops what Postgres could not store.
func (e *Event) spoil(flaw string) {
	e.Flaw = flaw
	if CheckName("type", e.Type) != nil {
		e.Type, e.FlawedForAnyType = Quote(e.Type), true
	}
	if e.checkOwnID("") != nil {
		e.ID = ""
	}
	if CheckID("", e.UID) != nil {
		e.UID = ""
	}
	for _, name := range []*string{&e.Campaign, &e.Source} {
		if CheckName("", *name) != nil {
			*name = ""
		}
	}
}

func (e *Event) read(o *object) {
	if o.number(fieldVersion, 1) != 1 {
		o.fail(fieldVersion, "is "+describe(o.values[fieldVersion])+"; the only format version is 1")
	}
	e.readType(o)
	e.onceMalformed = o.anyEmpty
	e.FlawedForAnyType = o.err != nil
	switch e.Type {
	case TypeRegistration:
		e.UID = o.text(fieldUID)
		e.readName(o)
	case TypeLike:
		e.ID, e.UID = o.text(fieldMessageID), o.text(fieldAuthorUID)
		e.LikerUID, e.LikeCount = o.text(fieldLikerUID), o.number(fieldLikeCount, 0)
		if !o.has(fieldLikerUID) && !o.has(fieldLikeCount) {
			o.fail(fieldLikerUID, "is missing; give liker_uid or like_count")
		}
	case TypeRefund, TypeReversal:
		e.readRefund(o)
	case TypePurchase:
		e.ID, e.UID, e.Items = o.text(fieldOrderID), o.text(fieldUID), e.readItems(o)
	case TypeCampaign:
		e.Campaign, e.UID, e.Items = o.text(fieldCampaign), o.text(fieldUID), e.readItems(o)
	default:
		e.ID, e.UID, e.Items = o.text(fieldID), o.text(fieldUID), e.readItems(o)
	}
	if at := o.text(fieldDeliverAt); at != "" {
		var err error
		if e.DeliverAt, err = parseTime(at); err != nil {
			o.fail(fieldDeliverAt, Quote(at)+notATime)
		}
	}
	if o.has(fieldValidUntil) && e.NamesItems() {
		e.readValidUntil(o)
	}
}

const notATime = " is not a time with a zone, such as 2027-02-06T00:00:00+08:00"

func parseTime(text string) (time.Time, error) {
	return time.Parse(time.RFC3339, strings.ToUpper(text))
}

// readValidUntil makes an unusable value a doubt and no flaw, since the catalog may say to ignore the field.
func (e *Event) readValidUntil(o *object) {
	var text []byte
	if value := o.values[fieldValidUntil]; value[0] == '"' && !o.repeated[fieldValidUntil] {
		text, _ = unquote(value)
	}
	if at, err := parseTime(string(text)); err == nil && at.Unix() > 0 && at.UTC().Year() <= 9999 {
		e.ValidUntil = at.Truncate(time.Microsecond)
	} else {
		e.doubts = append(e.doubts, doubt{quotedValidUntil, fieldhint.Expiry})
	}
}

func (e *Event) readType(o *object) {
	raw := o.raw(fieldType)
	if raw == nil || raw[0] == '"' && e.Type != "" && string(raw[1:len(raw)-1]) == e.Type {
		return
	}
	named := o.text(fieldType)
	if e.Type = cmp.Or(e.Type, named); e.Type != named {
		o.fail(fieldType, "is "+Quote(named)+", but the event was sent as "+Quote(e.Type))
	}
}

// readName passes over a name that cannot be used: the reward comes either way.
func (e *Event) readName(o *object) {
	if raw := o.raw(fieldName); raw != nil && raw[0] == '"' {
		if name, err := unquote(raw); err == nil && utf8.Valid(name) {
			e.Name = string(name)
		}
	}
}

func (e *Event) readRefund(o *object) {
	e.Source, e.ID, e.UID = o.text(fieldSource), o.text(fieldOrderID), o.text(fieldUID)
	if e.SourceName() != TypePurchase && o.has(fieldID) {
		id := o.text(fieldID)
		if e.ID = cmp.Or(e.ID, id); e.ID != id {
			o.fail(fieldID, "and order_id differ; give only the id of the event to refund")
		}
	}
	if e.RefundID = o.text(fieldRefundID); e.Type == TypeReversal {
		return
	}
	e.onceMalformed = e.onceMalformed || slices.ContainsFunc([]field{fieldItemID, fieldItems, fieldQuantity, fieldAmount}, o.has)
	e.Items = e.readItems(o)
	switch e.onceWhole = len(e.Items) > 0 && !e.onceMalformed; {
	case len(e.Items) > 0:
		e.doubts = slices.DeleteFunc(e.doubts, func(d doubt) bool { return d.topics&fieldhint.Quantity == 0 })
	case o.has(fieldQuantity):
		o.fail(fieldQuantity, "stands in a refund that names no item; add item_id or sku, or leave it out to refund the whole order")
	default:
		e.doubts = o.doubtsOf(fieldhint.Quantity | fieldhint.Part)
	}
}

func (e *Event) readItems(o *object) []Line {
	list := o.raw(fieldItems)
	switch {
	case list == nil && !o.namesItem():
		return nil
	case list == nil:
		e.doubts = o.doubtsOf(defaults(o))
		return []Line{readLine(o)}
	case o.has(fieldItemID):
		o.fail(fieldItemID, "stands beside items; give one or the other")
	case o.has(fieldQuantity):
		o.fail(fieldQuantity, "stands beside items; give it in each line")
	case list[0] != '[':
		o.fail(fieldItems, "is "+describe(list)+"; it must be a list")
	}
	var lines []Line
	if o.err != nil {
		return nil
	}
	var topics fieldhint.Topic
	for i, element := range elements(list, MaxLines+1) {
		var line object
		if line.scan(element) != nil || !line.namesItem() {
			o.fail(fieldItems, fmt.Sprintf("line %d must be an object with an item_id or a sku", i+1))
		}
		lines = append(lines, readLine(&line))
		topics, e.onceMalformed = topics|defaults(&line), e.onceMalformed || line.anyEmpty
		e.doubts = append(e.doubts, line.doubtsOf(defaults(&line))...)
		if line.err != nil {
			o.fail(fieldItems, fmt.Sprintf("line %d: %v", i+1, line.err))
		}
	}
	e.doubts = append(e.doubts, o.doubtsOf(topics)...)
	return lines
}

// defaults are the topics on which a line says nothing.
func defaults(line *object) fieldhint.Topic {
	if line.has(fieldQuantity) {
		return fieldhint.Expiry
	}
	return fieldhint.Expiry | fieldhint.Quantity
}

func (o *object) namesItem() bool { return o.has(fieldItemID) || o.has(fieldSKU) }

// readLine ignores a SKU beside an item's id.
func readLine(o *object) Line {
	if o.has(fieldItemID) {
		return Line{ItemID: o.number(fieldItemID, 0), Quantity: o.number(fieldQuantity, 1)}
	}
	return Line{SKU: o.text(fieldSKU), Quantity: o.number(fieldQuantity, 1)}
}
