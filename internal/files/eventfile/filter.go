package eventfile

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/files/table"
)

// Condition is one --where: a column, or a member of JSON, and the values to take.
type Condition struct {
	Column string
	Values []string
}

// UnmarshalText reads COLUMN=VALUE[,VALUE].
func (c *Condition) UnmarshalText(text []byte) error {
	column, values, found := strings.Cut(string(text), "=")
	if c.Column = strings.TrimSpace(column); !found || c.Column == "" {
		return fmt.Errorf("%q must be COLUMN=VALUE, such as status=paid", text)
	}
	// The text is also taken as one value, in case that has a comma in it.
	for _, value := range append(strings.Split(values, ","), values) {
		c.Values = append(c.Values, strings.TrimSpace(value))
	}
	return nil
}

func (c *Condition) takes(value string) bool {
	return slices.ContainsFunc(c.Values, func(wanted string) bool { return strings.EqualFold(wanted, value) })
}

// conditions has a bit for each of a filter's conditions.
type conditions uint16

const maxConditions = 16

const splitProblem = "--where leaves this out but takes another part of its order, which would be granted in part; " +
	"give the whole order one value, or delete what does not count"

// matches says for which conditions a row has a value, and which of those the value fails.
type matches struct{ filled, failed conditions }

// lineText is a line of an order as it was written.
type lineText struct{ item, sku, quantity string }

// filteredRow is what a filter keeps of a row. Order, line and refund are hashes, and the
// last two are 0 for a row that names no item, or no refund_id.
type filteredRow struct {
	order, line, refund uint64
	row                 int32
	matches
}

// filter takes or leaves whole orders. A row with a value that is not wanted is left out
// at once. A row with no value goes with the rest of its order, which is known only at the end.
type filter struct {
	where []Condition
	// takeEmpty are the conditions that an order with no value meets.
	takeEmpty conditions
	// unwanted counts the values that failed each condition.
	unwanted []tally
	// named are the conditions whose member some JSON has had.
	named conditions
	// failed counts the rows that were left out for a value of their own.
	failed int
	rows   []filteredRow
}

// CheckWhere reports conditions that cannot be used together.
func CheckWhere(where []Condition) error {
	if len(where) > maxConditions {
		return fmt.Errorf("--where may be given at most %d times", maxConditions)
	}
	for i, c := range where {
		if slices.ContainsFunc(where[:i], func(other Condition) bool { return table.Fold(other.Column) == table.Fold(c.Column) }) {
			return fmt.Errorf("--where names %q twice; give its values together, as in status=paid,settled", c.Column)
		}
	}
	return nil
}

func newFilter(where []Condition) (filter, error) {
	f := filter{where: where, unwanted: make([]tally, len(where))}
	for i := range where {
		if where[i].takes("") {
			f.takeEmpty |= 1 << i
		}
	}
	return f, CheckWhere(where)
}

func (f *filter) all() conditions { return 1<<len(f.where) - 1 }

// test adds to a row's matches its value for one condition.
func (f *filter) test(v *matches, i int, value string) {
	if f.named |= 1 << i; table.IsNull(value) {
		return
	}
	if v.filled |= 1 << i; !f.where[i].takes(value) {
		v.failed |= 1 << i
		f.unwanted[i].add(value)
	}
}

// choose notes a row's matches, and reports whether the row may yet be taken.
func (s *Set) choose(row int, e *grants.Event, v matches, line lineText) bool {
	if len(s.filter.where) == 0 {
		return true
	}
	o, isOrder := orderOf(e)
	if isOrder {
		m := filteredRow{order: s.hash(o), row: int32(row), matches: v}
		if line != (lineText{}) {
			m.line = maphash.Comparable(s.seed, line)
		}
		if e.RefundID != "" {
			m.refund = maphash.Comparable(s.seed, e.RefundID)
		}
		s.filter.rows = append(s.filter.rows, m)
	}
	// A row that has lost its order's id is a fault, and no filter must hide that.
	alone := e.Type == grants.TypeLike || e.Type == grants.TypeRegistration
	if v.failed != 0 || alone && v.filled|s.filter.takeEmpty != s.filter.all() {
		s.Rows, s.LeftOut = s.Rows+1, s.LeftOut+1
		s.filter.failed += int(min(v.failed, 1))
		return false
	}
	return true
}

// judge says whether to take those of an order's rows that did not fail a condition. The order is
// split if a row that failed is needed to complete them, so that it can be neither taken nor left out.
func (f *filter) judge(rows []filteredRow) (take, split bool) {
	var met, failed, empty conditions
	for _, m := range rows {
		if failed |= m.failed; m.failed == 0 {
			met, empty = met|m.filled, empty|^m.filled
		}
	}
	if take = met|f.takeEmpty&^failed == f.all(); !take || failed == 0 {
		return take, false
	}
	lines, refunds := map[[2]uint64]bool{}, map[uint64]bool{0: true}
	for _, m := range rows {
		if m.failed == 0 {
			lines[[2]uint64{m.refund, m.line}], refunds[m.refund] = true, true
		}
	}
	// A row that only repeats a line, as the record of a failed try or a refund does, splits
	// nothing. Nor does a refund with an id of its own that is left out whole.
	return true, slices.ContainsFunc(rows, func(m filteredRow) bool {
		return m.failed != 0 && (m.line != 0 && refunds[m.refund] && !lines[[2]uint64{m.refund, m.line}] || m.failed&empty != 0)
	})
}

// applyFilter settles the rows that had to wait for the rest of their orders.
func (s *Set) applyFilter() error {
	f := &s.filter
	if len(f.where) == 0 || s.Rows == 0 {
		return nil
	}
	slices.SortFunc(f.rows, func(a, b filteredRow) int { return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.row, b.row)) })
	left, splits := map[int]bool{}, map[uint64]int{}
	var mixed []int32
	for rows := range runs(f.rows, func(m filteredRow) uint64 { return m.order }) {
		take, split := f.judge(rows)
		for _, m := range rows {
			switch {
			case m.failed == 0 && !take:
				left[int(m.row)] = true
			case m.failed != 0 && split:
				s.LeftOut, f.failed, splits[m.order] = s.LeftOut-1, f.failed-1, int(m.row)
				s.Problems = append(s.Problems, Problem{int(m.row), splitProblem})
			case m.failed != 0 && take:
				mixed = append(mixed, m.row)
			}
		}
	}
	f.rows = nil
	s.leaveOut(left, splits)
	return s.reportFilter(mixed)
}

func (s *Set) leaveOut(left map[int]bool, splits map[uint64]int) {
	s.LeftOut += len(left)
	s.records = slices.DeleteFunc(s.records, func(r record) bool { return left[int(r.row)] })
	s.Problems = slices.DeleteFunc(s.Problems, func(p Problem) bool { return left[p.Row] })
	for i := range s.records {
		r := &s.records[i]
		if row := splits[r.boundary]; row != 0 {
			o, _ := orderOf(new(s.raw(r).Event()))
			s.noteFaultyOrder(o, row)
		}
	}
}

// reportFilter lists what was left out. Mixed are the rows left out of orders that were taken.
func (s *Set) reportFilter(mixed []int32) error {
	var lists []string
	for i, c := range s.filter.where {
		if s.filter.named&(1<<i) == 0 && s.header == nil {
			return fmt.Errorf("%s: --where names the field %q, which no event has", s.Name, c.Column)
		}
		if unwanted := &s.filter.unwanted[i]; unwanted.counts != nil {
			lists = append(lists, fmt.Sprintf("%s is %s", grants.Quote(c.Column), unwanted))
		}
	}
	if others := s.LeftOut - s.filter.failed; others > 0 {
		lists = append(lists, fmt.Sprintf("%ss that have no value, or continue such an order (%d)", s.Unit, others))
	}
	list := strings.Join(lists, "; ")
	switch s.LeftOut {
	case 0:
	case s.Rows:
		return fmt.Errorf("%s: --where takes none of its %ss: %s", s.Name, s.Unit, list)
	default:
		s.Notes = append(s.Notes, fmt.Sprintf("Left out by --where: %s.", list))
	}
	if len(mixed) > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("Warning: orders that are taken also have %ss that are left out: %d in all, the first being %[1]s %[3]d. If those are refunds, send them with --type refund.",
			s.Unit, len(mixed), slices.Min(mixed)))
	}
	return nil
}
