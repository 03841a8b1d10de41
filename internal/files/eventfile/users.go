package eventfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/files/table"
)

var heading = regexp.MustCompile(`^(?:(?:user|player|account|member|customer|winner|recipient|email|用户|玩家)s?(?:name|u?id)?|u?id|name)s?:?$`)

// ReadUsers reads a bare list of uids, or a table's column of them, and makes a
// copy of the campaign event for each. A repeated uid counts once.
func ReadUsers(f *table.File, campaign grants.Event, keepRows bool) (*Set, error) {
	return read(f, Options{Repeats: Once, KeepRows: keepRows}, func(s *Set, f *table.File) error { return s.readUsers(f, campaign) })
}

func (s *Set) readUsers(f *table.File, e grants.Event) error {
	if f.Text != nil && looksLikeJSON(f) && !bracedList(f) {
		return fmt.Errorf("%s is JSON; give one uid to a line (jq -r '.[]' writes that), or a table with a uid column", f.Name)
	}
	rows, err := f.List(table.Layout{Required: []string{"uid"}, Field: func(name string) string {
		if grants.FieldName(name) == "uid" {
			return "uid"
		}
		return ""
	}})
	if err != nil {
		return err
	}
	s.header = rows.Header
	var first table.Row
	column, withDigits := rows.Column("uid"), 0
	for row, err := range rows.All() {
		if err != nil {
			return err
		}
		cell := row.Cell(column)
		if s.Rows == 0 {
			first = table.Row{Number: row.Number, Cells: []string{cell}}
		}
		if hasDigit(cell) {
			withDigits++
		}
		e.UID, err = table.ID("uid", cell)
		if err == nil && rows.Bare() && (strings.Contains(cell, " ") || cell[0] == '#' || strings.HasPrefix(cell, "//")) {
			err = fmt.Errorf("%s looks like a remark, or several uids; give one to a line or, if it is a uid, put the header uid above the list", grants.Quote(cell))
		}
		s.spool.write(row.Number, row.Cells)
		if err := s.add(row.Number, &e, cmp.Or(row.Err, err, e.Validate())); err != nil {
			return err
		}
	}
	// Nothing but its looks tells a heading from the first uid.
	top := first.Cell(0)
	faulty := slices.ContainsFunc(s.Problems, func(p Problem) bool { return p.Row == first.Number })
	if rows.Bare() && !faulty && (heading.MatchString(table.Fold(top)) || !hasDigit(top) && 2*withDigits >= s.Rows) {
		return rows.Errorf(first.Number, "%s looks like a heading; if it is, give --map uid=%[1]s, and if it is a uid, put the header uid above it", grants.Quote(top))
	}
	s.Notes = rows.Notes()
	return nil
}

func hasDigit(s string) bool { return strings.ContainsAny(s, "0123456789") }

// bracedList tells a list of {GUID}s from JSON.
func bracedList(f *table.File) bool {
	start, _ := f.Text.Peek(256)
	return !strings.ContainsAny(string(start), `"[`)
}
