package pg

import (
	"slices"
	"strconv"
	"strings"
)

// Columns carries many rows into one statement, as an array for each column.
type Columns[Row any] struct {
	Rows []Row
	// Sparse leaves out the columns that are zero in every row, since Postgres pays for each
	// column on every row. In an insert, their default must mean the same.
	Sparse bool

	Names []string
	Args  []any
	// arrays are the SQL for Args.
	arrays []string
}

// Fill adds a column.
func Fill[Row any, Field comparable](c *Columns[Row], name, sqlType string, field func(Row) Field) {
	var zero Field
	if !c.Sparse || slices.ContainsFunc(c.Rows, func(row Row) bool { return field(row) != zero }) {
		c.Names, c.Args = append(c.Names, name), append(c.Args, Column(c.Rows, field))
		c.arrays = append(c.arrays, "unnest($"+strconv.Itoa(len(c.Args))+"::"+sqlType+"[]) "+name)
	}
}

// Select is a query that returns the rows, in their order.
func (c *Columns[Row]) Select() string { return "select " + strings.Join(c.arrays, ", ") }
