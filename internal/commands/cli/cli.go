// Package cli is what the commands of both binaries share: parsing, exit codes,
// settings, and connections that close when the command ends.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/grantworker/grantworker/internal/files/table"

	"github.com/alecthomas/kong"

	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/version"
)

// The exit codes.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// ErrDiscrepancy exits with 1 and no further message, for a command that has
// already printed what it found.
var ErrDiscrepancy = errors.New("a discrepancy was found")

type usageError struct{ error }

// Usagef returns an error that exits with 2, for a wrong call that the grammar
// cannot catch.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Versioned gives a grammar that embeds it --version and the command version.
type Versioned struct {
	VersionFlag kong.VersionFlag `name:"version" help:"Print the version."`
	Version     versionCommand   `cmd:"" help:"Print the version."`
}

type versionCommand struct{}

func (versionCommand) Run(k *kong.Context) error {
	_, err := fmt.Fprintln(k.Stdout, k.Model.Vars()["version"])
	return err
}

// Main runs the command that the arguments select from a kong grammar, and
// returns the exit code. A command's Run method may take a context.Context,
// which SIGINT and SIGTERM cancel, and an *Env.
func Main[Grammar any](name, description string) int {
	parser := kong.Must(new(Grammar), append(slices.Concat(decimalNumbers(), noRepeats()), kong.Name(name), kong.Description(description),
		kong.Vars{"version": name + " " + version.String()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}))...)
	command, err := parser.Parse(os.Args[1:])
	if err != nil {
		return report(os.Stderr, name, Usagef("%w\nRun `%s --help` for the commands and their flags.", err, name))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	env := &Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, name: name}
	command.BindTo(ctx, (*context.Context)(nil))
	err = command.Run(env)
	for _, closeIt := range slices.Backward(env.closers) {
		closeIt()
	}
	return report(os.Stderr, name, err)
}

func report(w io.Writer, name string, err error) int {
	if err == nil {
		return exitDone
	}
	if !errors.Is(err, ErrDiscrepancy) {
		for line := range strings.SplitSeq(name+": "+err.Error(), "\n") {
			writeLine(w, line)
		}
	}
	if errors.As(err, new(usageError)) || errors.As(err, new(config.Mistakes)) {
		return exitUsage
	}
	return exitFailed
}

// ParseTime reads a flag's time as a file's would be read. It is zero if the flag was left out.
func ParseTime(clock table.Clock, flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := clock.Parse(text)
	if err != nil {
		return t, Usagef("%s %q %w", flag, text, err)
	}
	return t, nil
}
