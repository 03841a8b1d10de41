package grantworker

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/worker"
	"github.com/grantworker/grantworker/schema"
)

type serverCommands struct {
	Worker  runCommand     `cmd:"" name:"run" help:"Run a replica. It migrates, and creates missing streams and consumers."`
	Dev     devCommand     `cmd:"" help:"Run a replica on local servers that it starts itself."`
	Migrate migrateCommand `cmd:"" help:"Create or upgrade the database schema."`
}

type runCommand struct{}

func (runCommand) Run(ctx context.Context, env *cli.Env) error {
	c, err := env.Config(ctx, config.Postgres, config.NATS)
	if err != nil {
		return err
	}
	tuneGarbageCollector(c)
	w, err := listen(ctx, env, c)
	if err != nil {
		return err
	}
	return w.Run(ctx)
}

func listen(ctx context.Context, env *cli.Env, c *config.Config) (*worker.Worker, error) {
	log := worker.NewLogger(c, env.Stderr)
	if unknown := config.Unknown(os.Environ()); len(unknown) > 0 {
		log.Warn("ignoring variables that are not settings", "names", unknown)
	}
	for _, token := range c.APITokens {
		if len(token.Token) < 16 {
			log.Warn("an API token is short enough to guess; make one with `openssl rand -hex 24`", "name", token.Name)
		}
	}
	return worker.Listen(ctx, c, log)
}

// tuneGarbageCollector sets what the operator left unset. The live heap is a few
// batches, so Go's default would collect all the time. The soft limit is well
// above what those batches keep alive, and bounds the garbage between collections.
func tuneGarbageCollector(c *config.Config) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		inFlight := int64(c.BatchSize * (c.LiveBatches + c.BulkBatches))
		debug.SetMemoryLimit(max(96<<20, inFlight*6<<10))
	}
}

type migrateCommand struct{}

func (migrateCommand) Run(ctx context.Context, env *cli.Env) error {
	c, err := env.Config(ctx, config.Postgres)
	if err != nil {
		return err
	}
	c.Migrate = true
	s, err := env.Writer(ctx, c)
	if err != nil {
		return err
	}
	switch version, err := s.SchemaVersion(ctx); {
	case err != nil:
		return err
	case version > schema.Version():
		env.Linef("The schema is at version %d, which is newer than this build's %d. Nothing was changed.", version, schema.Version())
	default:
		env.Linef("The schema is at version %d.", version)
	}
	return nil
}
