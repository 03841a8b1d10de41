// Command drill checks exactly-once under injected faults. See docs/drill.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"

	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/rigs/drill"
)

// maxEvents keeps the events within the stream's default size.
const maxEvents = 10_000_000

type command struct {
	Seed   *uint64  `help:"Decides the events and the faults. The default is a random one."`
	Events int      `default:"1000000" help:"How many events to publish (default ${default})."`
	Faults int      `default:"200" help:"How many faults to strike (default ${default})."`
	Only   []string `placeholder:"KIND" help:"Use only these kinds of fault, which docs/drill.md lists."`
	Alone  bool     `help:"Strike one fault at a time, and time every recovery that has a target."`
	Keep   bool     `help:"Keep the logs and the servers' data, even if the drill passes."`
}

func (c *command) Validate() error {
	if c.Events < 1 || c.Events > maxEvents || c.Faults < 0 || c.Faults > 100_000 {
		return errors.New("--events must be from 1 to 10000000, and --faults from 0 to 100000")
	}
	return nil
}

func (c *command) Run(ctx context.Context, env *cli.Env) error {
	seed := rand.Uint64N(1_000_000)
	if c.Seed != nil {
		seed = *c.Seed
	}
	report, err := drill.Run(ctx, drill.Options{
		Seed: seed, Events: c.Events, Faults: c.Faults, Only: c.Only, Alone: c.Alone, Keep: c.Keep, Progress: env.Stderr,
	})
	if err != nil {
		return err
	}
	if _, _ = fmt.Fprint(env.Stdout, report); !report.Correct() || !report.Prompt() {
		return cli.ErrDiscrepancy
	}
	return nil
}

func main() {
	os.Exit(cli.Main[command]("drill", "Runs three workers on local servers through faults, and checks that every event was settled exactly once."))
}
