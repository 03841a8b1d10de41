package pg

import (
	"slices"
	"strconv"
	"strings"
)

const (
	// manyRows is the least number of rows for which a column is checked for a common value other
	// than zero. Small batches often agree by chance, and each mix of columns is a statement to prepare.
	manyRows = 256
	// blockRows is how many rows stay in the CPU's cache while every column is read from them.
	blockRows = 32
)

// Columns carries many rows into one statement, as an array for each column. Postgres pays
// for each array on every row, so a column that is the same in all rows is sent as one value.
type Columns[Row any] struct {
	Rows []Row
	// Sparse leaves out a column that is zero in all rows, for an insert whose defaults mean the same.
	Sparse bool
	// Names are those of the columns so far.
	Names []string

	columns []column
}

type column struct {
	// read takes the values of the rows from one place up to another.
	read func(from, to int)
	// sql returns the column's expression and its argument, and whether it is zero in all rows.
	sql func(param string) (expression string, arg any, zero bool)
}

// Fill adds a column.
func (c *Columns[Row]) Fill[Field comparable](name, sqlType string, field func(Row) Field) {
	var (
		zero, common Field
		values       []Field // nil while every row has had the common value
	)
	if len(c.columns) == 0 {
		values = make([]Field, len(c.Rows)) // It takes one array to make the rows.
	} else if len(c.Rows) >= manyRows {
		common = field(c.Rows[0])
	}
	read := func(from, to int) {
		for i, row := range c.Rows[from:to] {
			value := field(row)
			if values == nil && value != common {
				values = slices.Repeat([]Field{common}, len(c.Rows))
			}
			if values != nil {
				values[from+i] = value
			}
		}
	}
	sql := func(param string) (string, any, bool) {
		if values != nil {
			return "unnest(" + param + "::" + sqlType + "[])", values, false
		}
		return param + "::" + sqlType, common, common == zero
	}
	c.Names, c.columns = append(c.Names, name), append(c.columns, column{read, sql})
}

// Select returns a query for the rows in their order, the names of its columns, and its arguments.
func (c *Columns[Row]) Select() (query string, names []string, args []any) {
	for from := 0; from < len(c.Rows); from += blockRows {
		for _, col := range c.columns {
			col.read(from, min(from+blockRows, len(c.Rows)))
		}
	}
	var expressions []string
	for i, col := range c.columns {
		if expression, arg, zero := col.sql("$" + strconv.Itoa(len(args)+1)); !zero || !c.Sparse {
			expressions, names, args = append(expressions, expression+" "+c.Names[i]), append(names, c.Names[i]), append(args, arg)
		}
	}
	return "select " + strings.Join(expressions, ", "), names, args
}
