package servers

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

// PostgresOptions configure StartPostgres.
type PostgresOptions struct {
	// Dir keeps the data, the log and the generated password between runs.
	Dir string
	// Port is the port on loopback; 0 takes a free one.
	Port int
	// Settings are server parameters, such as "max_connections": "500".
	Settings map[string]string
}

// Postgres is a Postgres server running as a child process.
type Postgres struct {
	child
	settings map[string]string
	secret   string
}

// StartPostgres starts Postgres, creating its data on first use, and returns
// once it takes connections. The context bounds only the start.
func StartPostgres(ctx context.Context, opts PostgresOptions) (*Postgres, error) {
	site, err := newSite(opts.Dir, "postgres", opts.Port)
	if err != nil {
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	p := &Postgres{
		// SIGQUIT skips the checkpoint, so the next start recovers from the
		// log. SIGKILL would do that too, but leave the backends running.
		site: site, stopSignal: syscall.SIGINT, crashSignal: syscall.SIGQUIT,
		settings: map[string]string{
			"listen_addresses":        loopback,
			"port":                    strconv.Itoa(site.port),
			"unix_socket_directories": "",
		},
	}
	maps.Copy(p.settings, opts.Settings)
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// Start starts a stopped server again, on the same port and data.
func (p *Postgres) Start(ctx context.Context) error {
	if err := p.start(ctx, p.prepare, p.ping); err != nil {
		return fmt.Errorf("start Postgres: %w", err)
	}
	return nil
}

// URL returns the superuser's URL of the database "postgres".
func (p *Postgres) URL() string { return p.DatabaseURL("postgres") }

// DatabaseURL returns the superuser's URL of the named database.
func (p *Postgres) DatabaseURL(name string) string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword("postgres", p.secret), Host: p.Addr(), Path: name, RawQuery: "sslmode=disable"}
	return u.String()
}

func (p *Postgres) prepare(ctx context.Context) (*exec.Cmd, error) {
	version, _ := os.ReadFile(filepath.Join(p.base, "data", "PG_VERSION"))
	dataMajor, _ := strconv.Atoi(strings.TrimSpace(string(version)))
	bin, err := findPostgres(dataMajor)
	if err != nil {
		return nil, err
	}
	if p.secret == "" {
		if p.secret, err = p.password(); err != nil {
			return nil, err
		}
	}
	if _, err := os.Stat(p.base); err != nil {
		if err := p.initialize(ctx, bin); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(filepath.Join(bin, "postgres"))
	home, err := confine(cmd, p.base)
	if err != nil {
		return nil, err
	}
	cmd.Args = append(cmd.Args, "-D", home+"/data")
	for name, value := range p.settings {
		cmd.Args = append(cmd.Args, "-c", name+"="+value)
	}
	return cmd, nil
}

// initialize creates the data aside and then moves it into place, so that an
// interrupted first start leaves nothing half made.
func (p *Postgres) initialize(ctx context.Context, bin string) error {
	draft := p.base + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := os.Mkdir(draft, 0o700); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, filepath.Join(bin, "initdb"))
	if err := os.WriteFile(filepath.Join(draft, "password"), []byte(p.secret), 0o600); err != nil {
		return err
	}
	home, err := confine(cmd, draft, filepath.Join(draft, "password"))
	if err != nil {
		return err
	}
	cmd.Args = append(cmd.Args, "--pgdata", home+"/data", "--pwfile", home+"/password",
		"--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
	if err := runTool(cmd); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(draft, "password")); err != nil {
		return err
	}
	return os.Rename(draft, p.base)
}

func (p *Postgres) ping(ctx context.Context) error {
	conn, err := pgconn.Connect(ctx, p.URL())
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}
