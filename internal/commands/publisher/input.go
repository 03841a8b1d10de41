package publisher

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/files/eventfile"
	"github.com/grantworker/grantworker/internal/files/table"
)

// maxListed is how many problems or findings of a kind are printed.
const maxListed = 20

// input is the file that a command reads, and the flags for reading it.
type input struct {
	File          string `arg:"" help:"The file, gzipped or not, or - for standard input."`
	table.Options `group:"Reading the file"`
	SkipInvalid   bool   `group:"Reading the file" help:"Go on without the faulty rows and the rest of their orders, and write those to a file."`
	Withheld      string `group:"Reading the file" placeholder:"FILE" help:"Where --skip-invalid writes. The default is a new file beside the input."`
}

// eventInput is an input that holds whole events.
type eventInput struct {
	input
	Type         string                `placeholder:"TYPE" help:"The type of every event, such as purchase, for a file that does not say."`
	RepeatedRows eventfile.Repeats     `group:"Reading the file" enum:",sum,once" default:"" placeholder:"sum|once" help:"Whether identical rows of an order add up, or count once."`
	Where        []eventfile.Condition `group:"Reading the file" sep:"none" placeholder:"COLUMN=VALUE[,VALUE]" help:"Take only the orders that have one of these values, such as status=paid. May be repeated, for other columns."`
}

func (in *eventInput) load(ctx context.Context, env *cli.Env) (*eventfile.Set, error) {
	if err := grants.CheckName("--type", in.Type); in.Type != "" && err != nil {
		return nil, cli.Usagef("%w", err)
	}
	if err := eventfile.CheckWhere(in.Where); err != nil {
		return nil, cli.Usagef("%w", err)
	}
	return in.input.load(ctx, env, func(f *table.File) (*eventfile.Set, error) {
		return eventfile.Read(f, eventfile.Options{Type: eventfile.TypeName(in.Type), Repeats: in.RepeatedRows, Where: in.Where, KeepRows: in.SkipInvalid})
	})
}

// load reads and checks the whole file.
func (in *input) load(ctx context.Context, env *cli.Env, read func(*table.File) (*eventfile.Set, error)) (*eventfile.Set, error) {
	if in.Withheld != "" && !in.SkipInvalid {
		return nil, cli.Usagef("--withheld goes with --skip-invalid")
	}
	if err := in.checkOutput(env, "--withheld", in.Withheld); err != nil {
		return nil, err
	}
	// The set has next to no pointers, so collecting often is cheap, and keeps the
	// peak near the set's own size.
	debug.SetGCPercent(30)
	var set *eventfile.Set
	done := make(chan error, 1)
	go func() { // since nothing can interrupt a read from a terminal or a pipe
		f, err := table.Open(in.File, env.Stdin, in.Options)
		if err == nil {
			set, err = read(f)
			f.Close()
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, errors.New("interrupted while reading; nothing was done")
	case err := <-done:
		if err != nil {
			return nil, err
		}
	}
	env.Notes(set.Notes)
	for _, p := range set.Problems[:min(len(set.Problems), maxListed)] {
		env.Notef("%s", set.Describe(p))
	}
	if more := len(set.Problems) - maxListed; more > 0 {
		env.Notef("… and %s more.", number(more))
	}
	if len(set.Problems) > 0 && !in.SkipInvalid {
		set.Close()
		return nil, fmt.Errorf("%s has %s, so nothing was done; correct the file, or give --skip-invalid to go on with the rest",
			set.Name, count(len(set.Problems), "faulty "+set.Unit))
	}
	return set, nil
}
