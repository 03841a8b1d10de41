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

	columns []column[Row]
}

type column[Row any] interface {
	// read takes the values of the rows from one place up to another.
	read(rows []Row, from, to int)
	// sql returns the column's expression and its argument, and whether it is zero in all rows.
	sql(param string) (expression string, arg any, zero bool)
}

// Fill adds a column.
func Fill[Row any, Field comparable](c *Columns[Row], name, sqlType string, field func(Row) Field) {
	col := &typedColumn[Row, Field]{sqlType: sqlType, field: field}
	if len(c.columns) == 0 {
		col.values = make([]Field, len(c.Rows)) // It takes one array to make the rows.
	} else if len(c.Rows) >= manyRows {
		col.common = field(c.Rows[0])
	}
	c.Names, c.columns = append(c.Names, name), append(c.columns, col)
}

// Select returns a query for the rows in their order, the names of its columns, and its arguments.
func (c *Columns[Row]) Select() (query string, names []string, args []any) {
	for from := 0; from < len(c.Rows); from += blockRows {
		for _, col := range c.columns {
			col.read(c.Rows, from, min(from+blockRows, len(c.Rows)))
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

type typedColumn[Row any, Field comparable] struct {
	sqlType string
	field   func(Row) Field
	// values is nil while every row has had the common value.
	common Field
	values []Field
}

func (c *typedColumn[Row, Field]) read(rows []Row, from, to int) {
	for i := from; i < to; i++ {
		value := c.field(rows[i])
		if c.values == nil {
			if value == c.common {
				continue
			}
			c.values = slices.Repeat([]Field{c.common}, len(rows))
		}
		c.values[i] = value
	}
}

func (c *typedColumn[Row, Field]) sql(param string) (expression string, arg any, zero bool) {
	if c.values != nil {
		return "unnest(" + param + "::" + c.sqlType + "[])", c.values, false
	}
	return param + "::" + c.sqlType, c.common, c.common == *new(Field)
}
