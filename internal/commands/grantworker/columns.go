package grantworker

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/operate"
)

// printSection writes a title and its rows in columns, or "none".
func printSection(env *cli.Env, title string, rows [][]string) {
	if len(rows) == 0 {
		env.Linef("%s: none", title)
		return
	}
	env.Linef("%s:", title)
	printColumns(env, "  ", rows)
}

func printColumns(env *cli.Env, indent string, rows [][]string) {
	w := tabwriter.NewWriter(env.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = operate.Printable(cell)
		}
		_, _ = fmt.Fprintln(w, indent+strings.TrimRight(strings.Join(row, "\t"), "\t"))
	}
	_ = w.Flush()
}

// printNumbers writes a table whose last so many columns are aligned to the right.
func printNumbers(env *cli.Env, numbers int, rows [][]string) {
	for column := len(rows[0]) - numbers; column < len(rows[0]); column++ {
		width := 0
		for _, row := range rows {
			width = max(width, utf8.RuneCountInString(row[column]))
		}
		for _, row := range rows {
			row[column] = strings.Repeat(" ", width-utf8.RuneCountInString(row[column])) + row[column]
		}
	}
	printColumns(env, "", rows)
}
