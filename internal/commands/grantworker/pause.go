package grantworker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
)

type pauseFlags struct {
	Source []string `xor:"target" sep:"none" placeholder:"NAME" help:"A source: purchase, registration, like, campaign, exchange, adjustment or a declared one. May be repeated."`
	Item   []int64  `xor:"target" sep:"none" placeholder:"ID" help:"An item, also where it comes in a bundle or as a reward. May be repeated."`
	Reason string   `placeholder:"TEXT" help:"Why, for the record."`
	byFlag
	jsonFlag
}

func (f pauseFlags) targets() (targets []action.PauseTarget) {
	for _, name := range f.Source {
		targets = append(targets, action.PauseTarget{Source: name})
	}
	for _, id := range f.Item {
		targets = append(targets, action.PauseTarget{ItemID: id})
	}
	return cli.Distinct(targets)
}

func (f pauseFlags) Validate() error {
	switch {
	case len(f.Source)+len(f.Item) == 0:
		return errors.New("give --source NAME or --item ID")
	case slices.Contains(f.Source, ""):
		return errors.New("--source is empty; give it a name")
	case len(f.Item) > 0 && slices.Min(f.Item) < 1:
		return errors.New("--item must be 1 or more")
	}
	return nil
}

type pauseReport struct {
	action.PauseTarget
	Paused  bool `json:"paused"`
	Changed bool `json:"changed"`
}

func (f pauseFlags) run(ctx context.Context, env *cli.Env, pause bool) error {
	s, err := database(ctx, env, true)
	if err != nil {
		return err
	}
	act, targets := admin.Resume, f.targets()
	if pause {
		act = admin.Pause
	}
	changed, err := act(ctx, s, f.operator(f.Reason), targets...)
	if errors.As(err, new(store.RequestError)) {
		return fmt.Errorf("nothing was changed: %w", err)
	} else if err != nil {
		return err
	}
	for _, target := range targets {
		if err := f.print(env, pauseReport{target, pause, slices.Contains(changed, target)}); err != nil {
			return err
		}
	}
	return nil
}

func (f pauseFlags) print(env *cli.Env, r pauseReport) error {
	switch {
	case f.JSON:
		return env.PrintJSON(r)
	case r.Paused && r.Changed:
		env.Linef("Paused %s. %s.", r.PauseTarget, operate.WhilePaused(r.PauseTarget))
	case r.Paused:
		env.Linef("No change: %s is paused already.", r.PauseTarget)
	case r.Changed && (r.Source == grants.TypeExchange || r.Source == grants.TypeAdjustment):
		env.Linef("Resumed %s.", r.PauseTarget)
	case r.Changed:
		env.Linef("Resumed %s. The workers now settle what was parked.", r.PauseTarget)
	default:
		env.Linef("No change: %s is not paused.", r.PauseTarget)
	}
	return nil
}

type pauseCommand struct{ pauseFlags }

func (c pauseCommand) Run(ctx context.Context, env *cli.Env) error { return c.run(ctx, env, true) }

type resumeCommand struct{ pauseFlags }

func (c resumeCommand) Run(ctx context.Context, env *cli.Env) error { return c.run(ctx, env, false) }
