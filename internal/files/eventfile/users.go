package eventfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/files/table"
)

var (
	heading = regexp.MustCompile(`^(?:(?:user|player|account|member|customer|winner|recipient|email|用户|玩家)s?(?:name|u?id)?|u?id|name)s?:?$`)
	// Ids hold / and | too, as in auth0|123, but not between nothing but numbers or addresses.
	joinedIDs = regexp.MustCompile(`^\d+(?:[/|+&\\.:=*~]\d+)+$|@.*@`)

	userLayout = table.Layout{Required: []string{"uid"}, Field: func(name string) string {
		if field := grants.FieldName(name); field == "uid" || field == "quantity" || field == "item_id" {
			return field
		}
		return ""
	}}
)

// Campaign is what a list of users is given.
type Campaign struct {
	// Event is copied for each user.
	grants.Event
	// QuantityGiven is whether a flag gave the quantities, which a column then must not.
	QuantityGiven bool
}

// ReadUsers reads a bare list of uids, or a table's column of them, and makes a
// copy of the campaign's event for each. A repeated uid counts once.
func ReadUsers(f *table.File, c Campaign, keepRows bool) (*Set, error) {
	return read(f, Options{Repeats: Once, KeepRows: keepRows}, func(s *Set, f *table.File) error { return s.readUsers(f, c) })
}

func (s *Set) readUsers(f *table.File, c Campaign) error {
	if f.Text != nil && looksLikeJSON(f) && !bracedList(f) {
		return fmt.Errorf("%s is JSON; give one uid to a line (jq -r '.[]' writes that), or a table with a uid column", f.Name)
	}
	rows, err := f.List(userLayout)
	if err != nil {
		return err
	}
	uids, quantities, items := rows.Column("uid"), rows.Column("quantity"), rows.Column("item_id")
	if err := errors.Join(c.checkQuantities(f, rows), rows.CheckUnread()); err != nil {
		return err
	}
	s.header, s.isList, s.OwnQuantities = rows.Header, true, quantities >= 0
	e := c.Event
	e.Items = slices.Clone(e.Items)
	var first, word table.Row
	withDigits, numbers, unnumbered := 0, 0, 0
	for row, err := range rows.All() {
		if err != nil {
			return err
		}
		cell := row.Cell(uids)
		if s.Rows == 0 {
			first = table.Row{Number: row.Number, Cells: []string{cell}}
		}
		if hasDigit(cell) {
			withDigits++
		}
		if item := row.Cell(items); row.Err == nil && !table.IsNull(item) && (len(e.Items) > 1 || item != strconv.FormatInt(e.Items[0].ItemID, 10)) {
			return rows.Errorf(row.Number, "it names item %s, which is not what --item gives; give --ignore %s, or use send --type campaign for rows with their own items",
				grants.Quote(item), table.ShellWord(rows.Header[items]))
		}
		if e.UID, err = table.ID("uid", cell); err == nil {
			err = checkOneUID(e.UID, rows.Bare())
		}
		if quantity := row.Cell(quantities); quantities >= 0 && table.IsNull(quantity) {
			e.Items[0].Quantity, unnumbered = 1, unnumbered+1
		} else if quantities >= 0 && err == nil {
			e.Items[0].Quantity, err = table.WholeNumber("quantity", quantity)
		}
		if strings.Trim(cell, "0123456789") == "" {
			numbers++
		} else if err == nil && word.Cells == nil && !hasDigit(cell) {
			word = table.Row{Number: row.Number, Cells: []string{cell}}
		}
		s.spool.write(row.Number, row.Cells)
		if err := s.add(row.Number, &e, cmp.Or(row.Err, err, e.Validate())); err != nil {
			return err
		}
	}
	// Nothing but its looks tells a heading from the first uid.
	top := first.Cell(0)
	faulty := slices.ContainsFunc(s.Problems, func(p Problem) bool { return p.Row == first.Number })
	if rows.Bare() && top != "" && !faulty && (heading.MatchString(table.Fold(top)) || !hasDigit(top) && 2*withDigits >= s.Rows) {
		return rows.Errorf(first.Number, "%s looks like a heading; if it is, give --map uid=%[1]s, and if it is a uid, put the header uid above it", grants.Quote(top))
	}
	if rows.Bare() && word.Cells != nil && 2*numbers >= s.Rows {
		return rows.Errorf(word.Number, "%s looks like a heading or a remark among numbers; delete it or, if it is a uid, put the header uid above the list", grants.Quote(word.Cell(0)))
	}
	s.Notes = rows.Notes()
	s.noteUnnumbered(unnumbered, quantities)
	return nil
}

func (c Campaign) checkQuantities(f *table.File, rows *table.Reader) error {
	column := rows.Column("quantity")
	if column < 0 || len(c.Items) == 1 && !c.QuantityGiven {
		return nil
	}
	name, way := rows.Header[column], "leave out --quantity"
	if len(c.Items) > 1 {
		way = "give one --item and no --quantity"
	}
	return fmt.Errorf("%s: the column %s gives quantities; to use it, %s, and otherwise give --ignore %s", f.Name, grants.Quote(name), way, table.ShellWord(name))
}

// checkOneUID refuses what people and programs write in a list beside the uids, or
// between them. Under a header a space is allowed in what can only be a name.
func checkOneUID(uid string, bare bool) error {
	if table.IsPlain(uid) || uid == "" {
		return nil
	}
	punctuation := func(r rune) bool {
		return strings.ContainsRune(`,;"()[]<>`, r) || r >= utf8.RuneSelf && (unicode.IsPunct(r) || unicode.IsSymbol(r))
	}
	spaced := strings.ContainsFunc(uid, unicode.IsSpace)
	switch {
	case !strings.ContainsFunc(uid, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }):
		return fmt.Errorf("%s has no letter or digit, so it is no uid; delete it", grants.Quote(uid))
	case strings.ContainsFunc(uid, punctuation), strings.Trim(uid, ".:|*") != uid, joinedIDs.MatchString(uid), spaced && strings.ContainsAny(uid, "0123456789@"):
		return fmt.Errorf("%s looks like several uids, or one with punctuation or a remark; give one to a line, with nothing else or, if it is a uid, use send with JSON", grants.Quote(uid))
	case bare && (spaced || uid[0] == '#' || strings.HasPrefix(uid, "//")):
		return fmt.Errorf("%s looks like a remark, or several uids; give one to a line or, if it is a uid, put the header uid above the list", grants.Quote(uid))
	}
	return nil
}

func hasDigit(s string) bool { return strings.ContainsAny(s, "0123456789") }

// bracedList tells a list of {GUID}s from JSON.
func bracedList(f *table.File) bool {
	start, _ := f.Text.Peek(256)
	return !strings.ContainsAny(string(start), `"[`)
}
