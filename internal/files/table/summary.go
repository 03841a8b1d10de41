package table

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	errSummary = errors.New("it looks like a row of totals or a remark, but more rows follow; delete it")

	// totalLabel begins a row of sums however many of its cells are filled.
	totalLabel = regexp.MustCompile(`^(?i:(?:grand |sub-?)?totals?|sum|[合总總小][计計])\s*(?:[:：]|$)`)
	// remark begins a row that is no data, if the row is sparse too: a product may be
	// called "Total recall". # and a letter or digit is how shops number their orders.
	remark = regexp.MustCompile(`^(?i:(?:(?:grand |sub-?)?totals?|sum|summary|exported|generated)[ :：=(]|(?:count|rows|records|time) ?[:：=]|summary$|end of ` +
		`|[(（]?\d[\d,]* ?(?:(?:rows?|records?|users?|orders?)(?:$|[ .)])|[行条笔人])` +
		`|#(?:$|[^0-9a-z])|[合总總小][计計]|汇总|总(?:交易|[金笔人订]?[额数单])|共计? ?\d|导出)`)
)

// isRuler reports whether a row is a line that a database's shell or Markdown draws.
func isRuler(row Row) bool {
	drawn := func(r rune) bool { return strings.ContainsRune("-=+|:_* ", r) || '─' <= r && r <= '╿' }
	return !IsPlain(row.first()) && !slices.ContainsFunc(row.Cells, func(cell string) bool { return strings.TrimFunc(cell, drawn) != "" }) &&
		slices.ContainsFunc(row.Cells, func(cell string) bool { return len(cell) > 2 })
}

// holdSummary keeps back a row that belongs to a summary, and reports whether it did.
// Only the end of the file tells a summary from a fault. A row is never taken for
// one just because it is short, since a file that was cut off ends like that too.
func (r *Reader) holdSummary(row Row) bool {
	if !r.isLabelled(row) && !r.hasTotals(row) {
		return false
	}
	r.summary = append(r.summary, Row{Number: row.Number, Cells: slices.Clone(row.Cells)})
	return true
}

func (r *Reader) isLabelled(row Row) bool {
	first := row.first()
	if IsPlain(first) {
		return false
	}
	if totalLabel.MatchString(first) {
		return true
	}
	if required := r.naming.Required; len(required) > 1 && len(row.Cells) >= len(r.Header) &&
		!slices.ContainsFunc(required, func(field string) bool { return r.Column(field) >= 0 && row.Cell(r.Column(field)) == "" }) {
		return false
	}
	filled := 0
	for _, cell := range row.Cells {
		filled += min(len(cell), 1)
	}
	return (len(row.Cells) < len(r.Header) || 2*filled <= len(r.Header)+1) && remark.MatchString(first)
}

// hasTotals reports whether a row gives a number for each of the labels in the row above.
func (r *Reader) hasTotals(row Row) bool {
	if len(r.summary) == 0 {
		return false
	}
	labels, figures := r.summary[len(r.summary)-1].filled(), row.filled()
	return len(labels) > 1 && len(labels) == len(figures) && len(labels) < len(r.Header) &&
		!strings.ContainsFunc(strings.Join(labels, ""), unicode.IsDigit) && !strings.ContainsFunc(strings.Join(figures, ""), unicode.IsLetter)
}
