package grantworker

import (
	"context"

	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/store/action"
)

type adoptCommand struct {
	Yes    bool   `help:"Do it. Without this, adopt only shows what it would change."`
	Reason string `placeholder:"TEXT" help:"Why, for the record."`
	byFlag
	jsonFlag
}

func (c adoptCommand) Run(ctx context.Context, env *cli.Env) error {
	s, settings, err := databaseAndSettings(ctx, env, c.Yes, config.NATS)
	if err != nil {
		return err
	}
	js, err := optionalJetStream(env, settings)
	if err != nil {
		return err
	}
	var by *action.Operator // Without one, it is a preview.
	if c.Yes {
		by = new(c.operator(c.Reason))
	}
	adoption, err := pairOf(s, js, settings).Adopt(ctx, by)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return env.PrintJSON(adoption)
	}
	env.Linef("Database: %s", adoption.Database)
	env.Linef("Stream:   %s", adoption.Stream)
	switch {
	case adoption.Mismatch == "":
		env.Linef("No change: workers accept this pair already.")
		return nil
	case adoption.Adopted:
		env.Linef("They are now bound to each other. Workers of their former partners exit.")
	default:
		env.Linef("Workers refuse this pair: %s.", adoption.Mismatch)
		env.Linef("Nothing was changed. With --yes they are bound to each other, and workers of their former partners exit.")
	}
	env.Linef("Events that are acked already do not come again; `publisher replay` settles those in this database too.")
	return nil
}
