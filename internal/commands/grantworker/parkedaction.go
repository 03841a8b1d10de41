package grantworker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/files/table"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

// parkedAction is what retry and discard share.
type parkedAction struct {
	parkedSelection
	All  bool   `help:"Every parked event."`
	Note string `placeholder:"TEXT" help:"Why, for the record."`
	byFlag
	jsonFlag
}

// check refuses an empty flag, since an unset shell variable would otherwise select more events than were meant.
func (a parkedAction) check(k *kong.Context) error {
	for _, step := range k.Path {
		if flag := step.Flag; flag != nil && (flag.Target.String() == "" || flag.IsSlice() && flag.Target.Len() == 0) && flag.Name != "note" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", flag.Name)
		}
	}
	if a.All == a.selects() {
		return errors.New("give ids or filters such as --reason, or else --all")
	}
	return a.filter().Validate()
}

type parkedRetryCommand struct {
	parkedAction
	Payload string `placeholder:"FILE" help:"A corrected event of the same type, to settle in place of one parked event; - for standard input."`
}

func (c parkedRetryCommand) Validate(k *kong.Context) error {
	others := c.parkedSelection
	others.IDs = nil
	if c.Payload != "" && (len(c.IDs) != 1 || others.selects()) {
		return errors.New("--payload replaces one event; give its id and no filter")
	}
	return c.check(k)
}

type retryReport struct {
	Outcomes grants.Tally `json:"outcomes"`
}

func (c parkedRetryCommand) Run(ctx context.Context, env *cli.Env) error {
	s, err := database(ctx, env, true)
	if err != nil {
		return err
	}
	tally, err := c.retry(ctx, env, s)
	switch {
	case err != nil && tally.Total() > 0:
		return fmt.Errorf("stopped after %s: %w; it is safe to run again", operate.Count(tally.Total(), "event"), err)
	case err != nil:
		return err
	}
	stillParked := slices.ContainsFunc(tally, func(c grants.Count) bool { return c.Outcome == grants.Parked })
	return env.Conclude(c.JSON, retryReport{tally}, func() { printOutcomes(env, tally) }, stillParked)
}

func (c parkedRetryCommand) retry(ctx context.Context, env *cli.Env, s *store.Store) (grants.Tally, error) {
	if c.Payload == "" {
		return admin.RetryParked(ctx, s, c.filter(), c.operator(c.Note))
	}
	file, err := table.Open(c.Payload, env.Stdin, table.Options{})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.Text == nil {
		return nil, fmt.Errorf("%s is a workbook; a correction is JSON", c.Payload)
	}
	payload, err := io.ReadAll(io.LimitReader(file.Text, admin.MaxCorrectionBytes+1))
	if err != nil {
		return nil, err
	}
	return admin.CorrectParked(ctx, s, c.IDs[0], payload, c.operator(c.Note))
}

type parkedDiscardCommand struct {
	parkedAction
	Yes bool `help:"Discard what a filter or --all selects. Without this they are only counted; ids need no --yes."`
}

func (c parkedDiscardCommand) Validate(k *kong.Context) error { return c.check(k) }

type discardReport struct {
	Preview   bool  `json:"preview"`
	Discarded int64 `json:"discarded"`
}

func (c parkedDiscardCommand) Run(ctx context.Context, env *cli.Env) error {
	preview := len(c.IDs) == 0 && !c.Yes
	s, err := database(ctx, env, !preview)
	if err != nil {
		return err
	}
	if preview {
		return c.preview(ctx, env, s)
	}
	n, err := admin.DiscardParked(ctx, s, c.filter(), c.operator(c.Note))
	switch events := operate.Count(int64(n), "event"); {
	case err != nil && n > 0:
		return fmt.Errorf("stopped after discarding %s: %w", events, err)
	case err != nil:
		return err
	case c.JSON:
		return env.PrintJSON(discardReport{Discarded: int64(n)})
	default:
		env.Linef("Discarded %s. Later copies count as duplicates.", events)
	}
	return nil
}

func (c parkedDiscardCommand) preview(ctx context.Context, env *cli.Env, s *store.Store) error {
	counts, err := report.CountParked(ctx, s, c.filter())
	if err != nil {
		return err
	}
	report := discardReport{Preview: true}
	var rows [][]string
	for _, count := range counts {
		report.Discarded += count.Events
		rows = append(rows, []string{string(count.Reason), operate.Count(count.Events, "event"), operate.WayOut(count.Reason)})
	}
	if c.JSON {
		return env.PrintJSON(report)
	}
	env.Linef("Would discard %s for good.", operate.Count(report.Discarded, "event"))
	printColumns(env, "  ", rows)
	env.Linef("Nothing was changed. Add --yes to do it.")
	return nil
}

func printOutcomes(env *cli.Env, tally grants.Tally) {
	if len(tally) == 0 {
		env.Linef("No parked events found.")
	}
	for _, c := range tally {
		outcome := string(c.Outcome)
		if c.Reason != "" {
			outcome += " (" + string(c.Reason) + ")"
		}
		env.Linef("%s: %s", outcome, operate.Count(c.Events, "event"))
		for _, example := range c.Examples {
			env.Linef("  %s", example)
		}
	}
}
