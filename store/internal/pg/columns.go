package pg

import (
	"slices"
	"strconv"
	"strings"
)

// Columns carries many rows into one statement, as an array for each column.
type Columns[Row any] struct {
	Rows []Row
	// Postgres pays for each array on every row, so a column that is zero in all of them is sent
	// as one value. Sparse leaves it out instead, for an insert whose defaults mean the same.
	Sparse bool

	Names []string
	Args  []any
	// arrays are the SQL for Args.
	arrays []string
}

// Fill adds a column.
func Fill[Row any, Field comparable](c *Columns[Row], name, sqlType string, field func(Row) Field) {
	var zero Field
	switch arg := "$" + strconv.Itoa(len(c.Args)+1) + "::" + sqlType; {
	case slices.ContainsFunc(c.Rows, func(row Row) bool { return field(row) != zero }):
		c.Names, c.Args, c.arrays = append(c.Names, name), append(c.Args, Column(c.Rows, field)), append(c.arrays, "unnest("+arg+"[]) "+name)
	case !c.Sparse:
		c.Names, c.Args, c.arrays = append(c.Names, name), append(c.Args, zero), append(c.arrays, arg+" "+name)
	}
}

// Select is a query that returns the rows, in their order.
func (c *Columns[Row]) Select() string { return "select " + strings.Join(c.arrays, ", ") }
