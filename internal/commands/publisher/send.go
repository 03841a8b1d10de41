package publisher

import (
	"context"
	"fmt"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/files/eventfile"
)

type sendCommand struct {
	eventInput
	delivery
	Lane client.Lane `enum:"bulk,live" default:"bulk" help:"The lane: bulk, or live for a few events that must not wait behind a campaign."`
}

func (c *sendCommand) Run(ctx context.Context, env *cli.Env) error {
	j, err := c.newJob(ctx, env, c.Lane, false)
	if err != nil {
		return err
	}
	set, err := c.load(ctx, env)
	if err != nil {
		return err
	}
	defer set.Close()
	if err := j.connect(ctx); err != nil {
		return err
	}
	if err := j.checkMarked(ctx, set); err != nil {
		return err
	}
	return j.deliverFile(ctx, &c.input, set)
}

// deliverFile sends or previews a file that has been checked.
func (j *job) deliverFile(ctx context.Context, in *input, set *eventfile.Set) (err error) {
	file := summarize(set)
	j.report.File, j.total, j.recurs = file, set.Len(), set.Recurs
	// First, so that no row is passed over without a record of it.
	if !j.DryRun {
		if file.WithheldFile, err = in.withhold(set); err != nil {
			return err
		}
	}
	if set.Len() == 0 && file.Withheld > 0 {
		file.print(j.env.Notef)
		return fmt.Errorf("nothing in %s can be sent", set.Name)
	}
	return j.deliver(ctx, nil, feedOf(set))
}

func feedOf(set *eventfile.Set) feed {
	return func(emit func(rawEvent) error) error {
		for raw := range set.All() {
			if err := emit(rawEvent{typ: raw.Type, json: raw.JSON}); err != nil {
				return err
			}
		}
		return nil
	}
}
