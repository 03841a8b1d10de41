package servers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// StartStandby copies p into a folder that holds no database yet, and starts the
// copy as a standby. The standby reaches p at via, which is p.Addr() or a proxy
// for it. `select pg_promote()` makes it a primary.
func (p *Postgres) StartStandby(ctx context.Context, via string, opts PostgresOptions) (*Postgres, error) {
	site, err := newSite(opts.Dir, "postgres", opts.Port)
	if err == nil {
		err = p.copyTo(ctx, site, via)
	}
	if err != nil {
		return nil, fmt.Errorf("start a Postgres standby: %w", err)
	}
	opts.Port = site.port
	return StartPostgres(ctx, opts)
}

func (p *Postgres) copyTo(ctx context.Context, standby site, via string) error {
	bin, err := findPostgres(0)
	if err != nil {
		return err
	}
	// Often only the server's own programs are linked into the PATH.
	server, err := filepath.EvalSymlinks(filepath.Join(bin, "postgres"))
	if err != nil {
		return err
	}
	if err := os.Mkdir(standby.base, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(standby.base+".password", []byte(p.secret), 0o600); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, filepath.Join(filepath.Dir(server), "pg_basebackup"))
	home, err := confine(cmd, standby.base)
	if err != nil {
		return err
	}
	cmd.Env = append(cmd.Env, "PGPASSWORD="+p.secret)
	cmd.Args = append(cmd.Args, "--pgdata", home+"/data", "--dbname", "postgres://postgres@"+via+"?sslmode=disable",
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest")
	return runTool(cmd)
}
