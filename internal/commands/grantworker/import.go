package grantworker

import (
	"context"
	"maps"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/importing"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/files/backpackfile"
	"github.com/grantworker/grantworker/internal/files/table"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/admin"
)

// findingsShown is how many rows are printed for each rule, without --json.
const findingsShown = 20

type importCommands struct {
	Import importCommand `cmd:"" help:"Take over an existing backpack table, so that its old events grant nothing."`
}

type importCommand struct {
	File   string `arg:"" help:"The table's export (uid, item_id, status, idempotent, create_time), or - for standard input."`
	Names  bool   `help:"The file is the users' names (uid, name), and not their backpacks."`
	DryRun bool   `help:"Report what would be added and which rows break a rule, and change nothing."`
	table.Options
	acting
	reporting
}

type importReport struct {
	DryRun bool `json:"dry_run"`
	Rows   int  `json:"rows"`
	importing.Report
}

func (c importCommand) Run(ctx context.Context, env *cli.Env) error {
	s, err := database(ctx, env, !c.DryRun)
	if err != nil {
		return err
	}
	if _, err := s.Rules(ctx); err != nil { // before a long read
		return err
	}
	if c.Names {
		return c.importNames(ctx, env, s)
	}
	file, notes, err := backpackfile.Read(ctx, c.File, env.Stdin, c.Options)
	if err != nil {
		return err
	}
	for _, note := range notes {
		env.Notef("%s", note)
	}
	report := importReport{DryRun: c.DryRun, Rows: len(file.Rows) + file.Problems.Total()}
	if c.DryRun {
		report.Report, err = admin.PreviewImport(ctx, s, file)
	} else {
		report.Report, err = admin.Import(ctx, s, file, c.operator(""))
	}
	if err != nil {
		return err
	}
	return c.finish(env, report, file.Name, report.Problems)
}

type printable interface {
	print(env *cli.Env, file string)
}

func (c importCommand) finish(env *cli.Env, report printable, file string, problems importing.Findings) (err error) {
	if c.JSON {
		err = cli.PrintJSON(env, report)
	} else {
		report.print(env, file)
	}
	if err == nil && problems.Total() > 0 {
		return cli.ErrDiscrepancy
	}
	return err
}

func (r importReport) print(env *cli.Env, name string) {
	printFindings(env, name, r.Problems)
	printFindings(env, "Warning: "+name, r.Warnings)
	// Rows that could not be read would make the figures wrong.
	if r.Problems.Counts[importing.InvalidRow] == 0 {
		for _, open := range r.OpenRewards {
			env.Linef("The registration reward %s (item %d) has %d of %d left, which will go to newcomers. To end it, set its stock to %d.",
				grants.Quote(open.Name), open.ItemID, open.Left, open.Stock, open.Stock-open.Left)
		}
	}
	problems := r.Problems.Total()
	switch {
	case problems > 0 && r.Written:
		env.Linef("Stopped after adding %d rows, because the workers or the catalog changed something meanwhile. Put the rows above right, and import again to add the rest.", r.NewRows)
		return
	case problems > 0:
		env.Linef("Rows that break a rule: %d of %d. Nothing was imported.", problems, r.Rows)
		return
	}
	env.Linef("Rows: %d. New: %d, with %d new receipts. Already here: %d, of which %d with new spending.",
		r.Rows, r.NewRows, r.NewReceipts, r.Rows-r.Repeats-r.Erased-r.NewRows, r.SpentRows)
	printErased(env, r.Erased)
	if r.Repeats > 0 {
		env.Linef("Exact repeats of another row, counted once: %d.", r.Repeats)
	}
	if r.Revoked > 0 {
		env.Linef("New rows that arrive revoked, since their order was refunded here: %d.", r.Revoked)
	}
	printEnding(env, r.DryRun, r.Written)
}

type namesReport struct {
	DryRun bool `json:"dry_run"`
	Rows   int  `json:"rows"`
	importing.NamesReport
}

func (c importCommand) importNames(ctx context.Context, env *cli.Env, s *store.Store) error {
	file, notes, err := backpackfile.ReadNames(ctx, c.File, env.Stdin, c.Options)
	if err != nil {
		return err
	}
	for _, note := range notes {
		env.Notef("%s", note)
	}
	report := namesReport{DryRun: c.DryRun, Rows: len(file.Rows) + file.Problems.Total()}
	if c.DryRun {
		report.NamesReport, err = admin.PreviewNames(ctx, s, file)
	} else {
		report.NamesReport, err = admin.ImportNames(ctx, s, file, c.operator(""))
	}
	if err != nil {
		return err
	}
	return c.finish(env, report, file.Name, report.Problems)
}

func (r namesReport) print(env *cli.Env, name string) {
	printFindings(env, name, r.Problems)
	printFindings(env, "Warning: "+name, r.Warnings)
	switch problems := r.Problems.Total(); {
	case problems > 0 && r.Written:
		env.Linef("Stopped after setting %d names, because someone took a name meanwhile. Put the rows above right, and import again.", r.NewNames)
	case problems > 0:
		env.Linef("Rows that break a rule: %d of %d. Nothing was imported.", problems, r.Rows)
	default:
		env.Linef("Rows: %d. New names: %d. Rows with no name: %d.", r.Rows, r.NewNames, r.Nameless)
		printErased(env, r.Erased)
		printEnding(env, r.DryRun, r.Written)
	}
}

func printErased(env *cli.Env, rows int) {
	if rows > 0 {
		env.Linef("Rows of erased users, passed over: %d.", rows)
	}
}

func printEnding(env *cli.Env, dryRun, written bool) {
	switch {
	case dryRun:
		env.Linef("Dry run: nothing was changed.")
	case written:
		env.Linef("Imported.")
	default:
		env.Linef("Nothing to add.")
	}
}

func printFindings(env *cli.Env, prefix string, findings importing.Findings) {
	shown := map[importing.Rule]int{}
	for _, f := range findings.Rows {
		if shown[f.Rule]++; shown[f.Rule] <= findingsShown {
			env.Linef("%s row %d: %s", prefix, f.Row, f.Detail)
		}
	}
	for _, rule := range slices.Sorted(maps.Keys(findings.Counts)) {
		if more := findings.Counts[rule] - findingsShown; more > 0 {
			env.Linef("%s: and %d more of the kind %s; --json lists up to %d.", prefix, more, rule, importing.MaxFindings)
		}
	}
}
