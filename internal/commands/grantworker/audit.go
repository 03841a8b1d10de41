package grantworker

import (
	"context"
	"errors"
	"strings"

	"github.com/grantworker/grantworker/internal/audit"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store"
)

type auditCommands struct {
	Audit auditCommand `cmd:"" help:"Check that receipts, backpacks, stock and the stream add up. It holds up no worker."`
}

type auditCommand struct {
	jsonFlag
	AcceptGaps bool   `help:"Record that what is gone from the stream has been dealt with, so that audits stop reporting it."`
	Reason     string `placeholder:"TEXT" help:"How it was dealt with; --accept-gaps needs it."`
	byFlag
}

func (c auditCommand) Validate() error {
	if c.AcceptGaps != (strings.TrimSpace(c.Reason) != "") {
		return errors.New("--accept-gaps and --reason go together")
	}
	return nil
}

func (c auditCommand) Run(ctx context.Context, env *cli.Env) error {
	var needs []config.Need
	if c.AcceptGaps {
		needs = append(needs, config.NATS)
	}
	s, settings, err := databaseAndSettings(ctx, env, c.AcceptGaps, needs...)
	if err != nil {
		return err
	}
	js, natsErr := boundJetStream(ctx, env, s, settings)
	report, err := audit.Run(ctx, s, js, settings.Namespace)
	if err != nil {
		return err
	}
	if natsErr != nil {
		report.Unreadable(natsErr)
	}
	if c.AcceptGaps {
		if err := c.accept(ctx, env, s, report); err != nil {
			return err
		}
	}
	return env.Conclude(c.JSON, report, func() { printAudit(env, report) }, len(report.Discrepancies) > 0)
}

func (c auditCommand) accept(ctx context.Context, env *cli.Env, s *store.Store, report *audit.Report) error {
	accepted, err := report.AcceptGaps(ctx, s, c.operator(c.Reason))
	if err == nil && len(accepted) == 0 {
		env.Notef("There is no gap to accept.")
	}
	for _, d := range accepted {
		env.Notef("Accepted %s (%s): %s", d.Check, operate.Count(d.Count, "case"), strings.Join(d.Examples, ", "))
	}
	return err
}

func printAudit(env *cli.Env, report *audit.Report) {
	env.Linef("Checked %s and %s, as of %s.",
		operate.Count(report.Receipts, "receipt"), operate.Count(report.BackpackRows, "backpack row"), operate.Clock(report.At))
	if report.StreamChecked {
		env.Linef("Checked the stream %s for gaps.", report.Stream)
	} else {
		env.Linef("The stream %s was NOT checked for gaps: %s.", report.Stream, report.StreamNote)
	}
	if len(report.Discrepancies) == 0 {
		env.Linef("No discrepancy was found.")
	}
	for _, d := range report.Discrepancies {
		env.Linef("")
		env.Linef("%s (%s, %s):", d.Problem, d.Check, operate.Count(d.Count, "case"))
		for _, example := range d.Examples {
			env.Linef("  %s", example)
		}
	}
	if report.HasGaps() {
		env.Linef("")
		env.Linef("Send the events of that time again from upstream, which is always safe. Then run")
		env.Linef("`grantworker audit --accept-gaps --reason TEXT`.")
	}
}
