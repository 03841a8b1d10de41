package pg

import (
	"slices"
	"strconv"
	"strings"
)

// Insert is a statement that inserts many rows, a column at a time. It leaves out the
// columns that no row uses, since Postgres pays for each one on every row.
type Insert[Row any] struct {
	Table string
	Rows  []Row

	names, values []string
	args          []any
}

// Fill gives a column its values, unless all are zero, which must be its default.
func Fill[Row any, Field comparable](in *Insert[Row], name, sqlType string, field func(Row) Field) {
	var zero Field
	if slices.ContainsFunc(in.Rows, func(row Row) bool { return field(row) != zero }) {
		in.names, in.args = append(in.names, name), append(in.args, Column(in.Rows, field))
		in.values = append(in.values, "unnest($"+strconv.Itoa(len(in.args))+"::"+sqlType+"[])")
	}
}

// Queue queues the statement, if it has any rows.
func (in *Insert[Row]) Queue(t *Tx) {
	if len(in.Rows) > 0 {
		t.Queue("insert into "+in.Table+" ("+strings.Join(in.names, ", ")+") select "+strings.Join(in.values, ", "), in.args...)
	}
}
