package grantworker

import (
	"context"
	"slices"
	"time"

	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/files/table"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/report"
)

type reportCommand struct {
	Since    string   `placeholder:"TIME" help:"From this day or time, such as 2027-02-01. The default is the beginning."`
	Until    string   `placeholder:"TIME" help:"Up to, and not including, this day or time. The default is now."`
	By       []string `enum:"day,source,item" default:"day,source,item" help:"What gets a row of its own: any of day, source and item."`
	Timezone string   `placeholder:"ZONE" help:"Where the days begin, such as Asia/Shanghai. The default is the catalog's."`
	CSV      bool     `xor:"format" help:"Print the report as CSV."`
	JSON     bool     `xor:"format" help:"Print the report as JSON."`
}

func (c reportCommand) Run(ctx context.Context, env *cli.Env) error {
	clock, err := table.Options{Timezone: c.Timezone}.Clock()
	if err != nil {
		return cli.Usagef("%w", err)
	}
	s, err := database(ctx, env, false)
	if err != nil {
		return err
	}
	rules, err := s.Rules(ctx)
	if err != nil {
		return err
	}
	if clock.Zone == nil {
		clock.Zone = rules.Zone
	}
	q, err := c.query(clock)
	if err != nil {
		return err
	}
	figures, err := report.ReadFigures(ctx, s, q)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return env.PrintJSON(figures)
	case c.CSV:
		return operate.WriteFigures(env.Stdout, q, figures)
	case len(figures.Rows) == 0:
		env.Linef("Nothing was granted or outstanding in that time.")
		return nil
	}
	env.Linef("Units from %s until %s (%s):", figures.Since.Format(time.DateTime), figures.Until.Format(time.DateTime), figures.Timezone)
	printNumbers(env, 5, operate.FiguresTable(q, figures, operate.Printable, operate.Number))
	return nil
}

func (c reportCommand) query(clock table.Clock) (q report.FiguresQuery, err error) {
	q = report.FiguresQuery{
		Zone: clock.Zone, ByDay: slices.Contains(c.By, "day"), BySource: slices.Contains(c.By, "source"), ByItem: slices.Contains(c.By, "item"),
	}
	if q.Since, err = cli.ParseTime(clock, "--since", c.Since); err != nil {
		return q, err
	}
	if q.Until, err = cli.ParseTime(clock, "--until", c.Until); err != nil {
		return q, err
	}
	if err := q.Validate(); err != nil {
		return q, cli.Usagef("%w", err)
	}
	return q, nil
}
