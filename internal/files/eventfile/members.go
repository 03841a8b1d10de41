package eventfile

import (
	"bytes"
	"encoding/json/jsontext"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/files/table"
)

const (
	// maxDepth is how far into an event's objects and lists the reader looks.
	maxDepth = 4
	// maxNames bounds the harmless names that are remembered, in a file that uses ids as names.
	maxNames = 1000
)

// members yields an object's members, or a list's elements under the name "", as far
// as the JSON is sound. The values share memory with it.
func members(value jsontext.Value) iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		kind := value.Kind()
		if kind != '{' && kind != '[' {
			return
		}
		d := decoders.Get().(*jsontext.Decoder)
		defer decoders.Put(d)
		d.Reset(bytes.NewBuffer(value), lenient...)
		for _, err := d.ReadToken(); err == nil; {
			var name string
			if kind == '{' {
				quoted, err := d.ReadValue()
				if err != nil {
					return
				}
				name = textOf(quoted)
			}
			member, err := d.ReadValue()
			if end := int(d.InputOffset()); err != nil || !yield(name, value[end-len(member):end]) {
				return
			}
		}
	}
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// textOf gives a value as a table's cell would hold it.
func textOf(value jsontext.Value) string {
	switch value.Kind() {
	case '"':
		text, _ := jsontext.AppendUnquote(nil, value) // Bad characters are replaced.
		return strings.TrimSpace(string(text))
	case '{', '[':
		if len(bytes.Trim(value, "{}[] \t\r\n")) == 0 {
			return ""
		}
	case 'n':
		return ""
	}
	return string(value)
}

// rewrite gives the members of an object, and of all within it, the values that change returns.
// It leaves JSON that is not sound as it is.
func rewrite(value jsontext.Value, depth int, change func(name string, value jsontext.Value, depth int) jsontext.Value) jsontext.Value {
	kind := value.Kind()
	if kind != '{' && kind != '[' || depth > maxDepth || !value.IsValid(lenient...) {
		return value
	}
	out := []byte{byte(kind)}
	for name, member := range members(value) {
		if len(out) > 1 {
			out = append(out, ',')
		}
		if kind == '{' {
			out, _ = jsontext.AppendQuote(out, name) // textOf has made it UTF-8.
			out, member = append(out, ':'), change(name, member, depth)
		}
		out = append(out, rewrite(member, depth+1, change)...)
	}
	return append(out, value[len(value)-1])
}

// member is a member of an object, to be watched or filtered on. A nested one has a path such as payment.status.
type member struct {
	path, name string
	value      jsontext.Value
}

func flatten(flat []member, value jsontext.Value, prefix string, depth int) []member {
	if depth > maxDepth {
		return flat
	}
	for name, value := range members(value) {
		if name == "" {
			flat = flatten(flat, value, prefix, depth+1)
		} else if flat = append(flat, member{prefix + name, name, value}); value.Kind() == '{' || value.Kind() == '[' {
			flat = flatten(flat, value, prefix+name+".", depth+1)
		}
	}
	return flat
}

// chooseJSON does for an object what a table does for a row: it applies the filter, and
// watches what no event reads. It reports whether the event may yet be taken.
func (s *Set) chooseJSON(f *table.File, number int, e *grants.Event, text []byte) bool {
	if e.Flaw != "" && !jsontext.Value(text).IsValid(lenient...) {
		return true // A filter cannot tell what else the line holds.
	}
	if s.members = s.members[:0]; len(s.opts.Where) > 0 || s.mayHaveHints(f, text) {
		s.members = flatten(s.members, text, "", 0)
	}
	var v matches
	others := slices.DeleteFunc(s.members, func(m member) bool {
		i := slices.IndexFunc(s.opts.Where, func(c Condition) bool { return table.Fold(c.Column) == table.Fold(m.path) })
		if i >= 0 {
			s.filter.test(&v, i, textOf(m.value))
		}
		return i >= 0
	})
	if !s.choose(number, e, v, lineText{}) {
		return false
	}
	if e.Flaw != "" { // It has its own message, such as that of an envelope.
		return true
	}
	if e.NamesItems() && v.filled == s.filter.all() {
		s.doubts.objects++
	}
	for _, m := range others {
		if u := s.watchMember(f, m.path, m.name); u != nil {
			u.see(e, textOf(m.value))
		}
	}
	return true
}
