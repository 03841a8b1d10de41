package table

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/grantworker/grantworker/grants"
)

// Layout says which columns a command reads.
type Layout struct {
	// Field returns the field that a column's name stands for, or "". The name
	// comes folded: "Order ID", "order_id" and "orderId" are all "orderid".
	Field func(folded string) string
	// Required are the fields that must have a column.
	Required []string
}

// Fold reduces a column's name to what [Layout.Field] is given.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '\n' || r == '\u00a0' || strings.ContainsRune("_-.*#", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// naming is a layout with --map applied.
type naming struct {
	Layout
	// mapped gives each field of --map its column's name.
	mapped map[string]string
}

func newNaming(layout Layout, flag map[string]string) (naming, error) {
	n := naming{layout, map[string]string{}}
	for _, key := range slices.Sorted(maps.Keys(flag)) {
		field, column := layout.Field(Fold(key)), flag[key]
		if field == "" { // written the other way round
			field, column = layout.Field(Fold(column)), key
		}
		if field == "" {
			return n, fmt.Errorf("--map %s=%s names no field that is read here; write FIELD=COLUMN, such as uid=Buyer", key, flag[key])
		}
		if _, repeated := n.mapped[field]; repeated {
			return n, fmt.Errorf("--map names %s more than once; keep the one that you mean", field)
		}
		n.mapped[field] = strings.TrimSpace(column)
	}
	return n, nil
}

// columns finds the columns that each field could be read from.
func (n naming) columns(header []string) map[string][]int {
	found := map[string][]int{}
	taken := map[int]bool{}
	for field, name := range n.mapped {
		exact := slices.Contains(header, name)
		for i, cell := range header {
			if name != "" && (cell == name || !exact && Fold(cell) == Fold(name)) {
				found[field], taken[i] = append(found[field], i), true
			}
		}
	}
	for i, cell := range header {
		field := n.Field(Fold(cell))
		if _, mapped := n.mapped[field]; field != "" && !mapped && !taken[i] {
			found[field] = append(found[field], i)
		}
	}
	return found
}

// best returns the first of the rows that name the most fields, and how many.
func (n naming) best(rows []Row) (index, fields int) {
	for i, row := range rows {
		if count := len(n.columns(row.Cells)); count > fields {
			index, fields = i, count
		}
	}
	return index, fields
}

func (r *Reader) adopt(n naming, header Row) error {
	r.Header, r.headerRow = header.Cells, header.Number
	for r.Header[len(r.Header)-1] == "" {
		r.Header = r.Header[:len(r.Header)-1]
	}
	found := n.columns(r.Header)
	for _, field := range slices.Sorted(maps.Keys(found)) {
		at := found[field]
		if len(at) > 1 {
			return fmt.Errorf("%s row %d: columns %d and %d, %s and %s, both stand for %s; remove one, or choose with --map %[7]s=COLUMN",
				r.file.Name, header.Number, at[0]+1, at[1]+1, grants.Quote(r.Header[at[0]]), grants.Quote(r.Header[at[1]]), field)
		}
		r.columns[field] = at[0]
	}
	for _, field := range slices.Sorted(maps.Keys(n.mapped)) {
		if name := n.mapped[field]; name != "" && found[field] == nil {
			return fmt.Errorf("%s: --map names the column %q, but row %d has %s", r.file.Name, name, header.Number, quoteAll(r.Header))
		}
	}
	return r.Require(n.Required...)
}

// Require reports the fields that have no column.
func (r *Reader) Require(fields ...string) error {
	missing := slices.DeleteFunc(slices.Clone(fields), func(field string) bool { return r.Column(field) >= 0 })
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("%s: no column for %s; row %d has %s. Add a header row, rename the column, or give --map %s=COLUMN",
		r.file.Name, strings.Join(missing, ", "), r.headerRow, quoteAll(r.Header), missing[0])
}

// checkTitle refuses a row above the header that would pass for data, as when a
// sort has moved the header down.
func (r *Reader) checkTitle(row Row) error {
	values := 0
	for _, column := range r.columns {
		if cell := row.Cell(column); strings.ContainsAny(cell, "0123456789") && !strings.Contains(cell, " ") {
			values++
		}
	}
	if values > 0 && 2*values >= len(r.columns) {
		return r.Errorf(row.Number, "it looks like data, but the header is below it, in row %d; move the header up, or delete this row", r.headerRow)
	}
	return nil
}

// Notes are what a person should know about the reading: the rows passed over
// above the header, and the columns that none of the fields came from. With no
// fields given, all of the layout's count.
func (r *Reader) Notes(fields ...string) []string {
	var notes, unused []string
	if len(r.titles) > 0 {
		notes = append(notes, fmt.Sprintf("Passed over above the header in row %d: %s", r.headerRow, quoteAll(r.titles)))
	}
	used := map[int]bool{}
	for field, column := range r.columns {
		used[column] = used[column] || fields == nil || slices.Contains(fields, field)
	}
	for i, name := range r.Header {
		if !used[i] {
			unused = append(unused, cmp.Or(name, fmt.Sprint("column ", i+1)))
		}
	}
	if r.remarks {
		unused = append(unused, fmt.Sprintf("column %d and on, with no name", len(r.Header)+1))
	}
	if len(unused) > 0 {
		notes = append(notes, "Unused columns: "+quoteAll(unused))
	}
	return notes
}

func quoteAll(names []string) string {
	const most = 40
	quoted := make([]string, 0, most+1)
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, grants.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}
