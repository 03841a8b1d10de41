package table

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/grantworker/grantworker/grants"
)

// formulaStarts make a spreadsheet run a cell.
const formulaStarts = "=+-@"

const asText = "; export the column as text"

// stripCells strips cells of padding, and of the marks that exports use to keep a
// value text: ="007", '007 and `007. It reports whether all are empty.
func stripCells(cells []string) (empty bool) {
	empty = true
	for i, cell := range cells {
		if cell == "" {
			continue
		}
		if first, last := cell[0], cell[len(cell)-1]; first < '0' || first > 'z' || first == '=' || first == '`' || last <= ' ' || last > '~' {
			cell = unmark(strings.TrimFunc(cell, isPadding))
			cells[i] = cell
		}
		empty = empty && cell == ""
	}
	return empty
}

// isPadding covers the invisible marks that come along when text is pasted, and
// the ^Z that ends some Windows files.
func isPadding(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '\x1a' }

// unmark takes off the mark that keeps a value text in a spreadsheet.
func unmark(cell string) string {
	switch {
	case cell == "`":
		return ""
	case len(cell) < 2:
	case len(cell) > 2 && strings.HasPrefix(cell, `="`) && strings.HasSuffix(cell, `"`):
		return strings.TrimFunc(cell[2:len(cell)-1], isPadding)
	case cell[0] != '\'' && cell[0] != '`':
	case strings.Contains(formulaStarts, cell[1:2]):
		return cell[1:]
	case cell[len(cell)-1] == cell[0]: // These are quotes.
	case cell[0] == '`', isDigits(cell[1:2]): // Before a letter an apostrophe may begin a name, so it is left to [ID].
		return strings.TrimFunc(cell[1:], isPadding)
	}
	return cell
}

// Marked reports whether a field's column has had a text mark before anything but a
// digit, as in `WX1. The first release read such a mark as a part of the id.
func (r *Reader) Marked(field string) bool { return slices.Contains(r.marked, r.Column(field)) }

func (r *Reader) noteMarks(cells []string) {
	for i, cell := range cells {
		if cell == "" || cell[0] >= '0' && cell[0] <= 'z' && cell[0] != '`' { // Most cells begin with neither padding nor a mark.
			continue
		}
		cell = strings.TrimLeftFunc(cell, isPadding)
		if len(cell) < 2 || cell[0] != '`' && cell[0] != '\'' || isDigits(cell[1:2]) || cell[len(cell)-1] == cell[0] {
			continue
		}
		if !slices.Contains(r.marked, i) {
			r.marked = append(r.marked, i)
		}
	}
}

// Escape marks a cell as text if a spreadsheet would run it, round it or drop
// its leading zeros. Reading takes the mark off again.
func Escape(cell string) string {
	const shownInFull = 11
	if cell != "" && strings.Contains(formulaStarts, cell[:1]) || isDigits(cell) && (len(cell) > shownInFull || cell[0] == '0' && len(cell) > 1) {
		return "'" + cell
	}
	return cell
}

func isDigits(s string) bool {
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return false
		}
	}
	return s != ""
}

var (
	// 12e345 is left alone: it may be hexadecimal.
	exponentForm = regexp.MustCompile(`^(\d)(?:[.,](\d+)[eE]\+?|[eE]\+)(\d+)$`)
	groupedForm  = regexp.MustCompile(`^[1-9]\d{0,2}(?:[,.' \x{a0}\x{202f}\x{2009}’]\d{3})+(?:[.,]0+)?$`)
	pointForm    = regexp.MustCompile(`^(\d+)[.,]0+$`)
	placeholders = []string{
		"NULL", "null", `\N`, "(null)", "<null>", "None", "undefined", "NaN", "nan", "NA", "<NA>", "N/A", "n/a", "inf", "Infinity", "-",
		"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!",
	}
)

// IsNull reports whether a cell is empty, or holds a database's word for that.
func IsNull(cell string) bool { return cell == "" || cell == "NULL" || cell == "null" || cell == `\N` }

func cellError(field, cell, problem string) error {
	return &grants.FieldError{Field: field, Problem: grants.Quote(cell) + " " + problem}
}

// IsPlain reports whether a cell is a usual id: it has a digit, and otherwise only
// letters, - and _. No check finds fault with those, so they are spared the slow ones.
func IsPlain(cell string) (digit bool) {
	for i := range len(cell) {
		switch c := cell[i]; {
		case '0' <= c && c <= '9':
			digit = true
		case c != '-' && c != '_' && (c|0x20 < 'a' || c|0x20 > 'z'):
			return false
		}
	}
	return digit
}

func isQuote(r rune) bool { return r == '`' || unicode.Is(unicode.Quotation_Mark, r) }

// ID returns the id in a cell, without a text mark. It refuses one that a spreadsheet
// has rounded or reformatted, that is in quotes, or that stands for a missing value. What
// else makes an id is left to [grants.CheckID]. The error is a [*grants.FieldError].
func ID(field, cell string) (string, error) {
	if len(cell) > 1 && cell[0] == '\'' && cell[len(cell)-1] != '\'' {
		cell = cell[1:]
	}
	switch {
	case cell == "" || IsPlain(cell):
		return cell, nil
	case strings.TrimFunc(cell, isQuote) != cell:
		return "", cellError(field, cell, "begins or ends with a quote; remove the quotes")
	case slices.Contains(placeholders, cell):
		return "", cellError(field, cell, "stands for a missing value; fill it in")
	case strings.ContainsRune(cell, unicode.ReplacementChar):
		return "", cellError(field, cell, "was garbled by a wrong encoding; export the file again as UTF-8")
	case strings.ContainsFunc(cell, func(r rune) bool { return '０' <= r && r <= '９' }):
		return "", cellError(field, cell, "has full-width digits; type them as 0 to 9")
	case !isDigits(cell[:1]) || !strings.ContainsAny(cell, ".,+' \u00a0\u202f\u2009’"):
		return cell, nil
	case groupedForm.MatchString(cell), pointForm.MatchString(cell):
		return "", cellError(field, cell, "was formatted as a number"+asText)
	}
	if m := exponentForm.FindStringSubmatch(cell); m != nil {
		if digits, exact := expand(m); exact {
			return digits, nil
		}
	}
	return cell, CheckIntact(field, cell)
}

// CheckIntact is the part of [ID] that suits any format. It refuses what a table has left
// on an id that was converted from it: 1.23457E+17, and a text mark.
func CheckIntact(field, id string) error {
	if id != "" && (id[0] == '`' || id[0] == '\'' || strings.HasPrefix(id, `="`)) {
		return cellError(field, id, "begins with a table's text mark; remove it")
	}
	if len(id) > 3 && !isDigits(id[1:2]) && isDigits(id[:1]) && exponentForm.MatchString(id) {
		return cellError(field, id, "was rounded by a spreadsheet"+asText)
	}
	return nil
}

// expand spells out a match of exponentForm if that shows every digit.
func expand(m []string) (digits string, exact bool) {
	digits = m[1] + m[2]
	exponent, err := strconv.Atoi(m[3])
	if err != nil || exponent >= min(len(digits), exactDigits) || strings.Trim(digits[exponent+1:], "0") != "" {
		return "", false
	}
	return digits[:exponent+1], true
}

// WholeNumber returns the whole number in a cell. The error is a [*grants.FieldError].
func WholeNumber(field, cell string) (int64, error) {
	digits := cell
	if !isDigits(cell) {
		if groupedForm.MatchString(cell) {
			return 0, cellError(field, cell, "has a separator that could mark thousands or decimals; write it in plain digits")
		} else if m := pointForm.FindStringSubmatch(cell); m != nil {
			digits = m[1]
		} else if m := exponentForm.FindStringSubmatch(cell); m != nil {
			digits, _ = expand(m)
		}
	}
	if !isDigits(digits) {
		return 0, cellError(field, cell, "must be a whole number in plain digits")
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return 0, cellError(field, cell, "is too large")
	}
	return n, nil
}
