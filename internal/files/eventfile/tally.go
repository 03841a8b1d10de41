package eventfile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
)

// maxValues is how many different values a tally tells apart.
const maxValues = 20

// tally counts the values of a column. The zero value is empty.
type tally struct {
	counts        map[string]*int
	others, total int
}

// add reports whether the value may be new.
func (t *tally) add(value string) bool {
	t.total++
	if n := t.counts[value]; n != nil {
		*n++
		return false
	}
	if t.counts == nil {
		t.counts = map[string]*int{}
	}
	if len(t.counts) == maxValues {
		t.others++
	} else {
		t.counts[strings.Clone(value)] = new(1)
	}
	return true
}

// values puts the most frequent first.
func (t *tally) values() []string {
	return slices.SortedFunc(maps.Keys(t.counts), func(a, b string) int { return cmp.Or(*t.counts[b]-*t.counts[a], strings.Compare(a, b)) })
}

func (t *tally) String() string {
	var words []string
	for _, value := range t.values() {
		word := "empty"
		if value != "" {
			word = grants.Quote(value)
		}
		words = append(words, fmt.Sprintf("%s (%d)", word, *t.counts[value]))
	}
	if t.others > 0 {
		words = append(words, fmt.Sprintf("others (%d)", t.others))
	}
	return strings.Join(words, ", ")
}
