package eventfile

import (
	"bytes"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/telling"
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

// rewrite gives an object's members the values that change returns.
func rewrite(object jsontext.Value, change func(name string, value jsontext.Value) jsontext.Value) jsontext.Value {
	if object.Kind() != '{' || !object.IsValid(lenient...) {
		return object
	}
	out := []byte{'{'}
	for name, value := range members(object) {
		if len(out) > 1 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, name) // textOf has made it UTF-8.
		out = append(append(out, ':'), change(name, value)...)
	}
	return append(out, '}')
}

// watchMember returns what watches a member, or nil if it is read, ignored or tells nothing.
func (s *Set) watchMember(f *table.File, path, name string) *unread {
	u, known := s.doubts.names[path]
	if known {
		return u
	}
	top, _, _ := strings.Cut(path, ".")
	if field := grants.FieldName(name); (field == "" || field == "amount") && !slices.ContainsFunc([]string{path, top, name}, f.Ignores) {
		u = s.doubts.watch(path, telling.Of(name))
	}
	if u != nil || len(s.doubts.names) < maxNames {
		s.doubts.names[path] = u
	}
	return u
}

// mayTell reports whether any name in the JSON may be one to watch. It only looks back
// from each colon, which spares a clean event from being decoded twice.
func (s *Set) mayTell(f *table.File, text []byte) bool {
	for {
		colon := bytes.IndexByte(text, ':')
		if colon < 0 {
			return false
		}
		name, isName := bytes.CutSuffix(bytes.TrimSpace(text[:colon]), []byte(`"`))
		if text = text[colon+1:]; !isName {
			continue
		}
		open := bytes.LastIndexByte(name, '"')
		name = name[open+1:]
		u, known := s.doubts.names[string(name)]
		if !known && (open < 0 || bytes.IndexByte(name, '\\') >= 0) {
			return true // The name has a colon or an escape.
		} else if !known {
			u = s.watchMember(f, string(name), string(name))
		}
		if u != nil {
			return true
		}
	}
}

// member is one that may be watched or filtered on. A nested one has a path such as payment.status.
type member struct {
	path, name string
	value      jsontext.Value
	// inLine is whether it stands in the event itself or in one of its items, and
	// unnumbered whether that gives an item with no quantity.
	inLine, unnumbered bool
}

func flatten(flat []member, value jsontext.Value, prefix string, depth int) []member {
	if depth > maxDepth {
		return flat
	}
	start, inLine := len(flat), prefix == "" || grants.FieldName(strings.TrimSuffix(prefix, ".")) == "items"
	has := func(field string) bool {
		return slices.ContainsFunc(flat[start:], func(m member) bool { return grants.FieldName(m.name) == field && textOf(m.value) != "" })
	}
	for name, value := range members(value) {
		flat = append(flat, member{path: prefix + name, name: name, value: value, inLine: inLine})
	}
	end, unnumbered := len(flat), inLine && !has("quantity") && !has("items")
	for i := start; i < end; i++ {
		m := flat[i]
		if flat[i].unnumbered = unnumbered; m.name == "" {
			flat = flatten(flat, m.value, prefix, depth+1)
		} else if kind := m.value.Kind(); kind == '{' || kind == '[' {
			flat = flatten(flat, m.value, m.path+".", depth+1)
		}
	}
	return flat
}

// chooseJSON does for an object what a table does for a row: it applies the filter, and
// watches what no event reads. It reports whether the event may yet be taken.
func (s *Set) chooseJSON(f *table.File, number int, e *grants.Event, text []byte) bool {
	if s.members = s.members[:0]; len(s.opts.Where) > 0 || s.mayTell(f, text) {
		s.members = flatten(s.members, text, "", 0)
	}
	var v verdict
	others := slices.DeleteFunc(s.members, func(m member) bool {
		i := slices.IndexFunc(s.opts.Where, func(c Condition) bool { return table.Fold(c.Column) == table.Fold(m.path) })
		if i >= 0 && m.name != "" {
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
			value := textOf(m.value)
			if u.see(e, value); value == "" || !m.inLine || !e.NamesItems() {
				continue
			}
			if u.doubted |= u.topics & telling.Expiry; m.unnumbered {
				u.doubted |= u.topics & telling.Quantity
			}
		}
	}
	return true
}
