package grantworker

import (
	"bufio"
	"context"
	"fmt"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/store/report"
)

type exportCommand struct {
	UID string `required:"" name:"uid" placeholder:"ID" help:"The user's id."`
}

func (c exportCommand) Validate() error { return grants.CheckID("--uid", c.UID) }

func (c exportCommand) Run(ctx context.Context, env *cli.Env) error {
	s, err := database(ctx, env, false)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(env.Stdout, 64<<10)
	if err = report.WriteExport(ctx, s, c.UID, cli.JSONWriter{Out: out}); err == nil {
		err = out.Flush()
	}
	if err != nil {
		return fmt.Errorf("the export is incomplete; discard it and run the command again: %w", err)
	}
	return nil
}
