package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/redis/go-redis/v9/logging"

	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/store"
)

// Env is a command's surroundings. Reports go to Stdout; progress and notes,
// such as which server is written to, go to Stderr.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	name    string
	closers []func()
}

// Config loads the settings from the environment.
func (e *Env) Config(ctx context.Context, needs ...config.Need) (*config.Config, error) {
	logging.Disable() // go-redis would print a line for each failed dial
	return config.Load(ctx, os.Getenv, needs...)
}

// Reader opens the store for a command that changes nothing.
func (e *Env) Reader(ctx context.Context, c *config.Config) (*store.Store, error) {
	opts := c.StoreOptions(nil)
	opts.ReadOnly = true
	return e.open(ctx, c, opts, (*store.Store).CheckSchema)
}

// Writer opens the store for a command that changes it, and names the server.
// It migrates first, unless GRANT_MIGRATE forbids that.
func (e *Env) Writer(ctx context.Context, c *config.Config) (*store.Store, error) {
	rdb := c.Redis()
	if rdb != nil {
		e.closers = append(e.closers, func() { _ = rdb.Close() })
	}
	return e.open(ctx, c, c.StoreOptions(rdb), func(s *store.Store, ctx context.Context) error {
		e.Notef("Database: %s", s.Server())
		if c.Migrate {
			return s.Migrate(ctx, e.NoteUpgrade)
		}
		return s.CheckSchema(ctx)
	})
}

func (e *Env) open(ctx context.Context, c *config.Config, opts store.Options, prepare func(*store.Store, context.Context) error) (*store.Store, error) {
	s, err := c.OpenStore(opts)
	if err != nil {
		return nil, err
	}
	e.closers = append(e.closers, s.Close)
	if err = prepare(s, ctx); err != nil && !errors.Is(err, store.ErrNotMigrated) {
		err = fmt.Errorf("%s: %w", s.Server(), err)
	}
	return s, err
}

// NATS connects, failing at once if the server is away.
func (e *Env) NATS(c *config.Config, extra ...nats.Option) (*nats.Conn, error) {
	conn, err := c.ConnectNATS(e.name, extra...)
	if err == nil {
		e.closers = append(e.closers, conn.Close)
	}
	return conn, err
}

// NoteUpgrade shows the progress of a migration.
func (e *Env) NoteUpgrade(step string) { e.Notef("Upgrading the schema: %s", step) }
