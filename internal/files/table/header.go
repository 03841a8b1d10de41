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
	// Instead gives a required field another that may stand in its place.
	Instead map[string]string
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

// naming is a layout with --map and --ignore applied.
type naming struct {
	Layout
	// mapped gives each field of --map its column's name.
	mapped map[string]string
	file   *File
}

func newNaming(layout Layout, f *File) (naming, error) {
	n, flag := naming{layout, map[string]string{}, f}, f.opts.Map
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
		if n.mapped[field] = strings.TrimSpace(column); column != "" && f.Ignores(column) {
			return n, fmt.Errorf("--map and --ignore both name the column %q; give one of them", column)
		}
	}
	return n, nil
}

// columns finds the columns that each field could be read from.
func (n naming) columns(header []string) map[string][]int {
	found := map[string][]int{}
	taken := map[int]bool{}
	for field, name := range n.mapped {
		for _, i := range find(header, name) {
			found[field], taken[i] = append(found[field], i), true
		}
	}
	for i, cell := range header {
		field := n.Field(Fold(cell))
		if _, mapped := n.mapped[field]; field != "" && !mapped && !taken[i] && !n.file.Ignores(cell) {
			found[field] = append(found[field], i)
		}
	}
	return found
}

// find returns the columns that a flag means by a name. An exact match goes before a folded one.
func find(header []string, name string) (columns []int) {
	exact := slices.Contains(header, name)
	for i, cell := range header {
		if name != "" && (cell == name || !exact && Fold(cell) == Fold(name)) {
			columns = append(columns, i)
		}
	}
	return columns
}

// missing returns the required fields that have no column.
func (n naming) missing(found map[string][]int) []string {
	return slices.DeleteFunc(slices.Clone(n.Required), func(field string) bool { return found[field] != nil || found[n.Instead[field]] != nil })
}

// best returns the row that is most likely the header: the first of those that name the most fields.
func (n naming) best(rows []Row) (index, fields int) {
	for i, row := range rows {
		if count := len(n.columns(row.Cells)); count > fields {
			index, fields = i, count
		}
	}
	return index, fields
}

// useHeader finds each field's column in the header, and fails if one is missing or in doubt.
func (r *Reader) useHeader(header Row) error {
	n := r.naming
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
			return r.noColumn("--map", name)
		}
	}
	for _, name := range r.file.opts.Ignore {
		if find(r.Header, name) == nil {
			return r.noColumn("--ignore", name)
		}
	}
	missing := n.missing(found)
	if len(missing) == 0 {
		return nil
	}
	flag := "--map " + missing[0] + "=COLUMN"
	if other := n.Instead[missing[0]]; other != "" {
		flag += " or --map " + other + "=COLUMN"
	}
	return fmt.Errorf("%s: no column for %s; row %d has %s. Add a header row, rename the column, or give %s",
		r.file.Name, strings.Join(missing, ", "), r.headerRow, quoteAll(r.Header), flag)
}

func (r *Reader) noColumn(flag, name string) error {
	return fmt.Errorf("%s: %s names the column %q, but row %d has %s", r.file.Name, flag, name, r.headerRow, quoteAll(r.Header))
}

// Find returns the index of the one column that a flag names.
func (r *Reader) Find(flag, name string) (int, error) {
	switch at := find(r.Header, name); len(at) {
	case 0:
		return 0, r.noColumn(flag, name)
	case 1:
		r.found[at[0]] = true
		return at[0], nil
	}
	return 0, fmt.Errorf("%s: %s names the column %q, but several are called that; rename the others", r.file.Name, flag, name)
}

// Mapped reports whether --map names a field, if only to say that it has no column.
func (r *Reader) Mapped(field string) bool {
	_, mapped := r.naming.mapped[field]
	return mapped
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

// Notes are what a person should know about the reading: the sheets and rows that
// were passed over, and the columns that none of the fields came from. With no
// fields given, all of the layout's count.
func (r *Reader) Notes(fields ...string) []string {
	var notes, unused []string
	if book := r.file.book; book != nil && len(book.passedOver) > 0 {
		notes = append(notes, fmt.Sprintf("Read the sheet %s. Passed over, since they lack the fields: %s", grants.Quote(book.sheet), quoteAll(book.passedOver)))
	}
	if len(r.titles) > 0 {
		notes = append(notes, fmt.Sprintf("Passed over above the header in row %d: %s", r.headerRow, quoteAll(texts(r.titles))))
	}
	if len(r.summary) > 0 {
		notes = append(notes, fmt.Sprintf("Passed over as a summary, from row %d on: %s", r.summary[0].Number, quoteAll(texts(r.summary))))
	}
	used := maps.Clone(r.found)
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

func texts(rows []Row) (texts []string) {
	for _, row := range rows {
		texts = append(texts, strings.Join(row.filled(), " "))
	}
	return texts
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
