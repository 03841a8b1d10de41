package grantworker

import (
	"fmt"
	"strings"
	"text/tabwriter"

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
