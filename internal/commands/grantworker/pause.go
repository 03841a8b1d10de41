package grantworker

import (
	"context"
	"errors"

	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
)

type pauseFlags struct {
	Source string `xor:"target" placeholder:"NAME" help:"A source: purchase, registration, like, campaign or a declared one."`
	Item   int64  `xor:"target" placeholder:"ID" help:"An item, also where it comes in a bundle or as a reward."`
	Reason string `placeholder:"TEXT" help:"Why, for the record."`
	acting
	reporting
}

func (f pauseFlags) Validate() error {
	if f.Source == "" && f.Item < 1 {
		return errors.New("give --source NAME or --item ID")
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
	act, target := admin.Resume, action.PauseTarget{Source: f.Source, ItemID: f.Item}
	if pause {
		act = admin.Pause
	}
	switch changed, err := act(ctx, s, target, f.operator(f.Reason)); {
	case err != nil:
		return err
	case f.JSON:
		return cli.PrintJSON(env, pauseReport{target, pause, changed})
	case pause && changed:
		env.Linef("Paused %s. Its events are parked until it is resumed; refunds go on.", target)
	case pause:
		env.Linef("No change: %s is paused already.", target)
	case changed:
		env.Linef("Resumed %s. The workers now settle what was parked.", target)
	default:
		env.Linef("No change: %s is not paused.", target)
	}
	return nil
}

type pauseCommand struct{ pauseFlags }

func (c pauseCommand) Run(ctx context.Context, env *cli.Env) error { return c.run(ctx, env, true) }

type resumeCommand struct{ pauseFlags }

func (c resumeCommand) Run(ctx context.Context, env *cli.Env) error { return c.run(ctx, env, false) }
