package grantworker

import (
	"context"
	"maps"
	"runtime/debug"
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
	byFlag
	jsonFlag
}

// importRun begins the report on either kind of file.
type importRun struct {
	DryRun bool `json:"dry_run"`
	Rows   int  `json:"rows"`
	file   string
}

func (c importCommand) Run(ctx context.Context, env *cli.Env) error {
	s, err := database(ctx, env, !c.DryRun)
	if err != nil {
		return err
	}
	if _, err := s.Rules(ctx); err != nil { // A missing catalog should not show only after a long read.
		return err
	}
	debug.SetGCPercent(70) // The whole file stays in memory, and the default would let garbage double that.
	if c.Names {
		return c.importNames(ctx, env, s)
	}
	return c.importBackpacks(ctx, env, s)
}

func (c importCommand) importBackpacks(ctx context.Context, env *cli.Env, s *store.Store) error {
	file, notes, err := backpackfile.Read(ctx, c.File, env.Stdin, c.Options)
	if err != nil {
		return err
	}
	env.Notes(notes)
	r := backpacksReport{importRun: importRun{c.DryRun, len(file.Rows) + file.Problems.Total(), file.Name}}
	if c.DryRun {
		r.Report, err = admin.PreviewImport(ctx, s, file)
	} else {
		r.Report, err = admin.Import(ctx, s, file, c.operator(""))
	}
	if err != nil {
		return err
	}
	return env.Conclude(c.JSON, r, func() { r.print(env) }, r.Problems.Total() > 0)
}

func (c importCommand) importNames(ctx context.Context, env *cli.Env, s *store.Store) error {
	file, notes, err := backpackfile.ReadNames(ctx, c.File, env.Stdin, c.Options)
	if err != nil {
		return err
	}
	env.Notes(notes)
	r := namesReport{importRun: importRun{c.DryRun, len(file.Rows) + file.Problems.Total(), file.Name}}
	if c.DryRun {
		r.NamesReport, err = admin.PreviewNames(ctx, s, file)
	} else {
		r.NamesReport, err = admin.ImportNames(ctx, s, file, c.operator(""))
	}
	if err != nil {
		return err
	}
	return env.Conclude(c.JSON, r, func() { r.print(env) }, r.Problems.Total() > 0)
}

type backpacksReport struct {
	importRun
	importing.Report
}

func (r backpacksReport) print(env *cli.Env) {
	printFindings(env, r.file, r.Problems)
	printFindings(env, "Warning: "+r.file, r.Warnings)
	// Rows that could not be read would make the figures wrong.
	if r.Problems.Counts[importing.InvalidRow] == 0 {
		for _, open := range r.OpenRewards {
			env.Linef("The registration reward %s (item %d) has %d of %d left, which will go to newcomers. To end it, set its stock to %d.",
				grants.Quote(open.Name), open.ItemID, open.Left, open.Stock, open.Stock-open.Left)
		}
	}
	switch {
	case r.Problems.Total() == 0:
		env.Linef("Rows: %d. New: %d, with %d new receipts. Already here: %d, of which %d with new spending.",
			r.Rows, r.NewRows, r.NewReceipts, r.Rows-r.Repeats-r.NewRows, r.SpentRows)
		printUnlessZero(env, "Rows of erased users, kept only under their pseudonyms", r.Erased)
		printUnlessZero(env, "Exact repeats of another row, counted once", r.Repeats)
		printUnlessZero(env, "New rows that arrive revoked, since their order was refunded here", r.Revoked)
	case r.Written:
		env.Linef("Stopped after adding %d rows, because the workers or the catalog changed something meanwhile. Put the rows above right, and import again to add the rest.", r.NewRows)
		return
	}
	r.printEnding(env, r.Status)
}

type namesReport struct {
	importRun
	importing.NamesReport
}

func (r namesReport) print(env *cli.Env) {
	printFindings(env, r.file, r.Problems)
	printFindings(env, "Warning: "+r.file, r.Warnings)
	switch {
	case r.Problems.Total() == 0:
		env.Linef("Rows: %d. New names: %d. Rows with no name: %d.", r.Rows, r.NewNames, r.Nameless)
		printUnlessZero(env, "Rows of erased users, passed over", r.Erased)
	case r.Written:
		env.Linef("Stopped after setting %d names, because someone took a name meanwhile. Put the rows above right, and import again.", r.NewNames)
		return
	}
	r.printEnding(env, r.Status)
}

func printUnlessZero(env *cli.Env, what string, rows int) {
	if rows > 0 {
		env.Linef("%s: %d.", what, rows)
	}
}

func (r importRun) printEnding(env *cli.Env, status importing.Status) {
	switch problems := status.Problems.Total(); {
	case problems > 0:
		env.Linef("Rows that break a rule: %d of %d. Nothing was imported.", problems, r.Rows)
	case r.DryRun:
		env.Linef("Dry run: nothing was changed.")
	case status.Written:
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
