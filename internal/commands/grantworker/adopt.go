package grantworker

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/consumer/binding"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
)

type adoptCommand struct {
	Yes    bool   `help:"Do it. Without this, adopt only shows what it would change."`
	Reason string `placeholder:"TEXT" help:"Why, for the record."`
	acting
	reporting
}

func (c adoptCommand) Run(ctx context.Context, env *cli.Env) error {
	settings, err := env.Config(ctx, config.Postgres, config.NATS)
	if err != nil {
		return err
	}
	open, by := env.Reader, (*action.Operator)(nil)
	if c.Yes {
		open, by = env.Writer, new(c.operator(c.Reason))
	}
	s, err := open(ctx, settings)
	if err != nil {
		return err
	}
	js, err := optionalJetStream(env, settings)
	if err != nil {
		return err
	}
	adoption, err := pairOf(s, js, settings).Adopt(ctx, by)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return cli.PrintJSON(env, adoption)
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

func pairOf(s *store.Store, js jetstream.JetStream, settings *config.Config) *binding.Pair {
	return &binding.Pair{Store: s, JetStream: js, Namespace: settings.Namespace, Server: settings.NATSServer()}
}

// checkBinding is for commands that can do without NATS.
func checkBinding(ctx context.Context, s *store.Store, js jetstream.JetStream, settings *config.Config) error {
	if js == nil {
		return nil
	}
	return pairOf(s, js, settings).Check(ctx)
}
