package commands

import (
	"context"

	"github.com/grantworker/grantworker/internal/cli"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/schema"
)

type serverCommands struct {
	Migrate migrateCommand `cmd:"" help:"Create or upgrade the database schema."`
}

type migrateCommand struct{}

func (migrateCommand) Run(ctx context.Context, env *cli.Env) error {
	c, err := env.Config(ctx, config.Postgres)
	if err != nil {
		return err
	}
	c.Migrate = true
	if _, err := env.Writer(ctx, c); err != nil {
		return err
	}
	env.Printf("The schema is at version %d.\n", schema.Version())
	return nil
}
