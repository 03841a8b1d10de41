package table

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/fieldhint"
)

// Unread returns the columns that no field is read from, and that no flag has set aside.
// The columns of the unused fields count too, since the layout has those but these rows do not read them.
func (r *Reader) Unread(unused ...string) (columns []int) {
	read := map[int]bool{}
	for field, column := range r.columns {
		read[column] = read[column] || !slices.Contains(unused, field)
	}
	for i, name := range r.Header {
		field := r.naming.Field(Fold(name))
		setAside := r.file.Ignores(name) || r.found[i] || r.Mapped(field) && r.naming.mapped[field] == ""
		if !setAside && !read[i] {
			columns = append(columns, i)
		}
	}
	return columns
}

// CheckUnread is for rows that give items. It refuses to take a default for how many
// they give, or for how long, while an unread column may say otherwise.
func (r *Reader) CheckUnread(unused ...string) error {
	var stops []error
	for _, i := range r.Unread(unused...) {
		switch name := r.Header[i]; {
		case fieldhint.Suggests(name, fieldhint.Quantity) && r.Column("quantity") < 0 && !r.Mapped("quantity"):
			stops = append(stops, fmt.Errorf("%s: no column is read as quantity, but %s may be one; give --map %s if it is, or --ignore %s if it is not",
				r.file.Name, grants.Quote(name), ShellWord("quantity="+name), ShellWord(name)))
		case fieldhint.Suggests(name, fieldhint.Expiry) && r.Column("valid_until") < 0:
			ways := "--ignore " + ShellWord(name) + " to go on without it"
			if r.naming.Field("validuntil") != "" {
				ways = "--map " + ShellWord("valid_until="+name) + " if it does, or " + ways
			}
			stops = append(stops, fmt.Errorf("%s: the column %s may say when the items end, and is not read; give %s", r.file.Name, grants.Quote(name), ways))
		}
	}
	return errors.Join(stops...)
}

// ShellWord spells a flag's value so that it can be pasted into a shell.
func ShellWord(value string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.,=/", r)
	}
	if !strings.ContainsFunc(value, special) {
		return value
	}
	return "'" + strings.ReplaceAll(strings.ReplaceAll(value, "\n", " "), "'", `'\''`) + "'"
}
