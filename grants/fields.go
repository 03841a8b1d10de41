package grants

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/grantworker/grantworker/grants/fieldhint"
)

type field uint8

const (
	fieldUnknown field = iota
	fieldVersion
	fieldType
	fieldOrderID
	fieldMessageID
	fieldID
	fieldUID
	fieldAuthorUID
	fieldLikerUID
	fieldLikeCount
	fieldItemID
	fieldSKU
	fieldQuantity
	fieldItems
	fieldAmount
	fieldName
	fieldCampaign
	fieldSource
	fieldDeliverAt
	fieldValidUntil
	fieldRefundID
	fieldCount
)

var fieldNames = [fieldCount]string{
	fieldVersion: "v", fieldType: "type", fieldOrderID: "order_id", fieldMessageID: "message_id", fieldID: "id",
	fieldUID: "uid", fieldAuthorUID: "author_uid", fieldLikerUID: "liker_uid", fieldLikeCount: "like_count",
	fieldItemID: "item_id", fieldQuantity: "quantity", fieldItems: "items", fieldAmount: "amount", fieldName: "name",
	fieldCampaign: "campaign", fieldSource: "source", fieldDeliverAt: "deliver_at", fieldSKU: "sku",
	fieldValidUntil: "valid_until", fieldRefundID: "refund_id",
}

var fieldsByFoldedName = func() map[string]field {
	fields := map[string]field{"qty": fieldQuantity, "userid": fieldUID}
	for f := fieldUnknown + 1; f < fieldCount; f++ {
		fields[strings.ReplaceAll(fieldNames[f], "_", "")] = f
	}
	return fields
}()

// FieldName returns the documented spelling of an event field, given any
// accepted one ("orderId", "qty"), or "" for a name that no event uses.
func FieldName(name string) string { return fieldNames[findField([]byte(name))] }

func findField(name []byte) field {
	return fieldsByFoldedName[string(appendFolded(make([]byte, 0, 64), name))]
}

// appendFolded appends the name in lower case and without underscores.
func appendFolded(folded, name []byte) []byte {
	for _, c := range name {
		switch {
		case c == '_':
		case 'A' <= c && c <= 'Z':
			folded = append(folded, c+'a'-'A')
		default:
			folded = append(folded, c)
		}
	}
	return folded
}

// object is a JSON object's known fields, still raw. Which of them count
// depends on the event's type, so mistakes surface only when a field is read.
type object struct {
	values   [fieldCount]jsontext.Value
	repeated [fieldCount]bool
	doubts   []doubt
	anyEmpty bool  // whether a known field is an empty string or list
	err      error // the first mistake that reading found
}

type scanner struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	// recent spares most names a second look, since an upstream always sends the same ones.
	recent [256]meaning
}

// meaning is what a member's name stands for: a known field, or else the topics that it speaks of.
type meaning struct {
	quoted string
	field  field
	topics fieldhint.Topic
}

func (s *scanner) meaningOf(quoted []byte) meaning {
	n := len(quoted)
	slot := &s.recent[(n*31+int(quoted[1])*7+int(quoted[n/2])*3+int(quoted[n-2]))%len(s.recent)]
	if slot.quoted == string(quoted) {
		return *slot
	}
	name, _ := unquote(quoted)
	m := meaning{quoted: string(quoted), field: findField(name)}
	if m.field == fieldUnknown {
		m.topics = fieldhint.Of(string(name)) &^ fieldhint.OrderState
	}
	if n <= MaxIDBytes { // Longer ones would only hold on to memory.
		*slot = m
	}
	return m
}

var (
	scanners = sync.Pool{New: func() any { return new(scanner) }}
	// Both are checked field by field, so that an ignored field cannot spoil an event.
	scanOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

	errNotObject = errors.New("it does not begin with {")
	errArray     = errors.New("it begins with [, and an array is not a batch; send each event on a line of its own")
	errTrailing  = errors.New("more text follows the closing }")
)

func newScanner(data []byte) *scanner {
	s := scanners.Get().(*scanner)
	s.input = *bytes.NewBuffer(data) // the decoder reads a bytes.Buffer in place
	s.decoder.Reset(&s.input, scanOptions...)
	return s
}

// scan fills o from data, which must be one JSON object and nothing else.
func (o *object) scan(data []byte) error {
	switch {
	case len(data) > 0 && data[0] == '[':
		return errArray
	case len(data) == 0 || data[0] != '{':
		return errNotObject
	}
	s := newScanner(data)
	defer scanners.Put(s)
	d := &s.decoder
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	for d.PeekKind() != '}' {
		name, err := d.ReadValue()
		if err != nil {
			return err
		}
		m := s.meaningOf(name)
		f := m.field
		value, err := d.ReadValue()
		if err != nil {
			return err
		}
		// Serializers write null or an empty value for a field that was never set.
		switch end := int(d.InputOffset()); {
		case value[0] == 'n':
		case isEmpty(value):
			o.anyEmpty = o.anyEmpty || f != fieldUnknown
		case f != fieldUnknown:
			o.repeated[f] = o.values[f] != nil
			o.values[f] = data[end-len(value) : end]
		case m.topics != 0:
			o.doubts = append(o.doubts, doubt{m.quoted, m.topics})
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	if int(d.InputOffset()) != len(data) {
		return errTrailing
	}
	return nil
}

func isEmpty(value jsontext.Value) bool {
	return value[0] == '"' && len(value) == 2 || value[0] == '[' && len(bytes.TrimSpace(value[1:])) == 1
}

// elements returns at most limit elements of an array that scan has checked.
func elements(array jsontext.Value, limit int) []jsontext.Value {
	s := newScanner(array)
	defer scanners.Put(s)
	var values []jsontext.Value
	for _, err := s.decoder.ReadToken(); err == nil && len(values) < limit && s.decoder.PeekKind() != ']'; {
		var value jsontext.Value
		value, err = s.decoder.ReadValue()
		values = append(values, value.Clone())
	}
	return values
}

func unquote(quoted []byte) ([]byte, error) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], nil
	}
	return jsontext.AppendUnquote(nil, quoted)
}

func (o *object) has(f field) bool { return o.values[f] != nil }

func (o *object) fail(f field, problem string) {
	if o.err == nil {
		o.err = &FieldError{fieldNames[f], problem}
	}
}

// raw returns a field's JSON, or nil if it is absent or given twice.
func (o *object) raw(f field) jsontext.Value {
	if o.repeated[f] {
		o.fail(f, "is given twice")
		return nil
	}
	return o.values[f]
}

// text reads a string, or the digits of an integer.
func (o *object) text(f field) string {
	value := o.raw(f)
	switch {
	case value == nil:
		return ""
	case digits(value):
		return string(value)
	case value[0] != '"':
		o.fail(f, "is "+describe(value)+"; it must be a string, or an integer in plain digits")
		return ""
	}
	text, err := unquote(value)
	if err != nil {
		o.fail(f, "is not valid Unicode")
		return ""
	}
	return string(text)
}

// number reads a whole number. Serializers also write 2 as 2.0 and as "2".
func (o *object) number(f field, absent int64) int64 {
	value := o.raw(f)
	if value == nil {
		return absent
	}
	if len(value) < 19 && digits(value) { // the usual spelling, and too short to overflow
		var n int64
		for _, c := range value {
			n = n*10 + int64(c-'0')
		}
		return n
	}
	whole, fraction, _ := bytes.Cut(bytes.Trim(value, `"`), []byte("."))
	n, err := strconv.ParseInt(string(whole), 10, 64)
	switch {
	case !digits(whole) || len(bytes.Trim(fraction, "0")) > 0:
		o.fail(f, "is "+describe(value)+"; it must be a whole number in plain digits")
	case err != nil:
		o.fail(f, "is too large")
	}
	return n
}

func digits(value []byte) bool {
	for _, c := range value {
		if c < '0' || c > '9' {
			return false
		}
	}
	return len(value) > 0
}

func describe(value jsontext.Value) string {
	switch {
	case value[0] == '{':
		return "an object"
	case value[0] == '[':
		return "a list"
	case value[0] == '"':
		text, _ := unquote(value)
		return Quote(string(text))
	case len(value) > MaxIDBytes:
		return "a very long number"
	}
	return string(value)
}

// syntaxFlaw words a scanning error without the library's prefix, and without
// its path, which can be as long as the payload.
func syntaxFlaw(err error) string {
	cause := err.Error()
	if errors.Is(err, io.ErrUnexpectedEOF) {
		cause = "it ends too early"
	} else if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		cause = syntax.Err.Error() + " at byte " + strconv.FormatInt(syntax.ByteOffset+1, 10)
	}
	return "the event is not a JSON object: " + cause
}
