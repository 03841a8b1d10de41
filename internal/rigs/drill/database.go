package drill

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/grantworker/grantworker/internal/rigs/drill/link"
	"github.com/grantworker/grantworker/internal/rigs/servers"
)

// postgresSettings leave durability at its defaults. They keep crash recovery
// short, and let the standby catch up at once.
var postgresSettings = map[string]string{"checkpoint_timeout": "30s", "wal_keep_size": "1GB", "wal_retrieve_retry_interval": "100ms"}

// host is a place for a Postgres server.
type host struct {
	*servers.Postgres
	dir, log string
	port     int
	// clients and replication both lead to it.
	clients, replication *link.Link
}

// database is a primary and its synchronous standby, which change places.
type database struct {
	hosts   [2]host
	current atomic.Int32
	// directURL names the primary, for the drill's own connections.
	directURL atomic.Value
}

func (d *database) primary() *host { return &d.hosts[d.current.Load()] }
func (d *database) standby() *host { return &d.hosts[1-d.current.Load()] }
func (d *database) url() string    { return d.directURL.Load().(string) }

// linkedURL names both hosts, as a user with a standby would.
func (d *database) linkedURL() (string, error) {
	u, err := url.Parse(d.url())
	if err != nil {
		return "", err
	}
	u.Host = d.hosts[0].clients.Addr() + "," + d.hosts[1].clients.Addr()
	return u.String(), nil
}

func (r *rig) startDatabase(ctx context.Context) (err error) {
	d := &r.postgres
	for i := range d.hosts {
		h, name := &d.hosts[i], fmt.Sprintf("postgres-%d", i+1)
		h.dir, h.log = filepath.Join(r.data, name), filepath.Join(r.logs, name+".log")
		if h.port, err = servers.FreePort(); err != nil {
			return err
		}
		for _, l := range []**link.Link{&h.clients, &h.replication} {
			if *l, err = r.openLink(fmt.Sprintf("127.0.0.1:%d", h.port)); err != nil {
				return err
			}
		}
		r.onClose(h.crash)
	}
	if d.primary().Postgres, err = servers.StartPostgres(ctx, d.primary().options()); err != nil {
		return err
	}
	d.directURL.Store(d.primary().URL())
	return d.rebuildStandby(ctx)
}

func (h *host) options() servers.PostgresOptions {
	return servers.PostgresOptions{Dir: h.dir, Port: h.port, Settings: postgresSettings}
}

// crash also saves the log, which the next start would overwrite.
func (h *host) crash() {
	if h.Postgres == nil {
		return
	}
	h.Crash()
	text, _ := os.ReadFile(filepath.Join(h.dir, "postgres.log"))
	if log, err := os.OpenFile(h.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err == nil {
		_, _ = log.Write(text)
		_ = log.Close()
	}
}

func (h *host) run(ctx context.Context, statements ...string) error {
	return runSQL(ctx, h.URL(), statements...)
}

// change runs a statement on whichever server is the primary, until it has committed.
// No try is cut short, since a commit that the standby lacks would look done to the next.
func (d *database) change(ctx context.Context, statement string) error {
	return await(ctx, "Postgres to take a change", func(context.Context) error { return runSQL(ctx, d.url(), statement) })
}

func runSQL(ctx context.Context, url string, statements ...string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// set changes a setting of the running server, for open connections too.
func (h *host) set(ctx context.Context, setting string) error {
	return h.run(ctx, "alter system set "+setting, "select pg_reload_conf()")
}

// awaitTrue waits until a query of the primary says so.
func (d *database) awaitTrue(ctx context.Context, what, sql string) error {
	return await(ctx, what, d.isTrue(sql))
}

// isTrue returns a try that fails unless the query gives true.
func (d *database) isTrue(sql string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, d.url())
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		var holds bool
		if err = conn.QueryRow(ctx, sql).Scan(&holds); err == nil && !holds {
			err = errors.New("not yet")
		}
		return err
	}
}

func (d *database) awaitStandby(ctx context.Context) error {
	return d.awaitTrue(ctx, "the standby to be synchronous", `select exists (select from pg_stat_replication where sync_state = 'sync' and state = 'streaming')`)
}

// rebuildStandby replaces the other server with a copy of the primary. Until it
// is done commits wait for nobody, and the copy inherits that setting.
func (d *database) rebuildStandby(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	primary, standby := d.primary(), d.standby()
	standby.crash()
	if err := os.RemoveAll(standby.dir); err != nil {
		return err
	}
	if standby.Postgres, err = primary.StartStandby(ctx, primary.replication.Addr(), standby.options()); err != nil {
		return err
	}
	if err := primary.set(ctx, `synchronous_standby_names = '*'`); err != nil {
		return err
	}
	if err := d.awaitStandby(ctx); err != nil {
		return err
	}
	// Once this commits, the standby has all that was committed without it.
	return primary.run(ctx, `select pg_logical_emit_message(true, 'drill', ''::text)`)
}

// failOver promotes the standby. The old primary keeps its connections, and
// goes on answering, read-only.
func (d *database) failOver(ctx context.Context) error {
	if err := d.primary().set(ctx, "default_transaction_read_only = on"); err != nil {
		return err
	}
	if err := d.standby().run(ctx, "select pg_promote()"); err != nil {
		return err
	}
	d.current.Store(1 - d.current.Load())
	d.directURL.Store(d.primary().URL())
	return nil
}
