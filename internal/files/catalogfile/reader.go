package catalogfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/grantworker/grantworker/grants"
)

// reader takes typed values from YAML nodes, and goes on after a mistake. The
// library's own decoding would read 010 as 8 and an empty stock as unlimited.
type reader struct {
	mistakes Mistakes
	// lines has each value's line, and reported the values that have a mistake. Their keys are the paths of [catalog.Mistake].
	lines    map[string]int
	reported map[string]bool
	visited  int
}

// value is a node and its place. The node is nil if the key was left out.
type value struct {
	*yaml.Node
	path, name string
}

func (r *reader) stopped() bool { return r.visited > maxValues || len(r.mistakes) > maxMistakes }

func (r *reader) visit(path, name string, n *yaml.Node) value {
	if r.visited++; r.visited > maxValues {
		return value{}
	}
	r.lines[path] = n.Line
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	r.visited += len(n.Value) / 64
	return value{n, path, name}
}

func (r *reader) fail(v value, format string, args ...any) {
	r.reported[v.path] = true
	r.mistakes = append(r.mistakes, Mistake{v.Line, fmt.Sprintf(format, args...)})
}

// locate finds a path's line, or that of the nearest value around it. fresh is
// false if a mistake there has been reported already.
func (r *reader) locate(path string) (line int, fresh bool) {
	for ; !r.reported[path]; path = path[:max(0, strings.LastIndexAny(path, ".["))] {
		if line, ok := r.lines[path]; ok || path == "" {
			return line, true
		}
	}
	return 0, false
}

// mapping returns the values by key, or nil if v is absent or no mapping. Keys
// that end in ? may be left out.
func (r *reader) mapping(v value, keys ...string) map[string]value {
	if v.Node == nil || isEmpty(v.Node) && v.path == "rewards" {
		return nil
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = strings.TrimSuffix(key, "?")
	}
	if v.Kind != yaml.MappingNode {
		r.fail(v, "%s is %s; it must hold keys, each with a colon and a space: %s", v.name, describe(v.Node), strings.Join(names, ", "))
		return nil
	}
	pathOf := func(name string) string { return strings.TrimPrefix(v.path+"."+name, ".") }
	values := make(map[string]value, len(v.Content)/2)
	for pair := range slices.Chunk(v.Content, 2) {
		key, name := value{Node: pair[0], path: "-"}, pair[0].Value
		switch {
		case r.stopped():
			return nil
		case !slices.Contains(names, name):
			r.visited += 1 + len(name)/64
			meant := nearest(name, names)
			key.path = pathOf(meant)
			r.fail(key, "%s", unknownKey(name, meant, v.name, names))
		case values[name].Node != nil:
			r.visited++
			r.fail(key, "%s is given twice, first on line %d; remove one, or start a new entry with -", name, r.lines[pathOf(name)])
		default:
			values[name] = r.visit(pathOf(name), name, pair[1])
			r.lines[pathOf(name)] = key.Line
		}
	}
	for _, key := range keys {
		if !strings.HasSuffix(key, "?") && values[key].Node == nil && !r.reported[pathOf(key)] {
			r.fail(value{Node: v.Node, path: pathOf(key)}, "%s has no %s", v.name, key)
		}
	}
	return values
}

func (r *reader) list[T any](v value, name string, read func(value) T) []T {
	if v.Node == nil || isEmpty(v.Node) {
		return nil
	}
	if v.Kind != yaml.SequenceNode {
		r.fail(v, "%s is %s; it must be a list, in [brackets] or with - before each entry", v.name, describe(v.Node))
		return nil
	}
	var entries []T
	for i := 0; i < len(v.Content) && !r.stopped(); i++ {
		entries = append(entries, read(r.visit(v.path+"["+strconv.Itoa(i)+"]", name, v.Content[i])))
	}
	return entries
}

func (r *reader) text(v value) string {
	switch {
	case v.Node == nil || isEmpty(v.Node):
	case v.Kind != yaml.ScalarNode:
		r.fail(v, "%s is %s; if it is meant as text, put it in quotes", v.name, describe(v.Node))
	case v.Style&yaml.TaggedStyle != 0 && v.Tag != "!!str":
		r.fail(v, "%s begins with !, which YAML takes for a tag; put the text in quotes", v.name)
	case v.Style == 0 && cutText.MatchString(v.LineComment):
		r.fail(v, "%s would end before %s, which YAML takes for a comment; put the text in quotes, or a space after the #",
			v.name, grants.Quote(v.LineComment))
	default:
		return strings.TrimSpace(v.Value)
	}
	return ""
}

var (
	cutText     = regexp.MustCompile(`^#\d`)
	wholeNumber = regexp.MustCompile(`^[-+]?(0|[1-9]\d*(_\d+)*)$`)
	leadingZero = regexp.MustCompile(`^0\d+$`)
	grouped     = regexp.MustCompile(`^\d{1,3}([,.'’ \x{a0}\x{202f}]\d{3})+$`)
)

func (r *reader) number(v value) int64 {
	if v.Node == nil {
		return 0
	}
	switch text := strings.TrimSpace(v.Value); {
	case isEmpty(v.Node):
		r.fail(v, "%s is empty; give a number, or remove it", v.name)
	case wholeNumber.MatchString(text):
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		if err == nil {
			return n
		}
		r.fail(v, "%s is %s, which is too large", v.name, describe(v.Node))
	case leadingZero.MatchString(text):
		r.fail(v, "%s is %s, which some programs read as octal; leave out the leading zero", v.name, describe(v.Node))
	case grouped.MatchString(text):
		r.fail(v, "%s is %s; write the digits without separators", v.name, describe(v.Node))
	default:
		r.fail(v, "%s is %s; it must be a whole number in plain digits", v.name, describe(v.Node))
	}
	return 0
}

// positive reads a number for which the catalog uses 0 to mean none.
func (r *reader) positive(v value) int64 {
	n := r.number(v)
	if n == 0 && v.Node != nil && !r.reported[v.path] {
		r.fail(v, "%s is 0; it must be 1 or more, or left out for none", v.name)
	}
	return n
}

func (r *reader) boolean(v value) (set bool) {
	if v.Node != nil && (v.Kind != yaml.ScalarNode || isEmpty(v.Node) || v.Decode(&set) != nil) {
		r.fail(v, "%s is %s; write true or false", v.name, describe(v.Node))
	}
	return set
}

func describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.SequenceNode && len(n.Content) == 0:
		return "an empty list"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case n.Kind == yaml.MappingNode:
		return "a set of keys"
	case isEmpty(n):
		return "empty"
	}
	return grants.Quote(n.Value)
}

// nonEmptyText reads text for which the catalog uses "" to mean the default.
func (r *reader) nonEmptyText(v value) string {
	text := r.text(v)
	if text == "" && v.Node != nil && !r.reported[v.path] {
		r.fail(v, "%s is empty; fill it in, or remove it", v.name)
	}
	return text
}
