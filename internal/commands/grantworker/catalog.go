package grantworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/operate"
	catalogs "github.com/grantworker/grantworker/store/catalog"
)

type catalogCommands struct {
	Check catalogCheckCommand `cmd:"" help:"Find the mistakes in a catalog file. Needs no server."`
	Apply catalogApplyCommand `cmd:"" help:"Make a file the current catalog, and show what changes."`
	Show  catalogShowCommand  `cmd:"" help:"Print the current catalog as YAML."`
}

type catalogArgument struct {
	File string `arg:"" help:"The catalog as YAML, or - for standard input."`
}

func (a catalogArgument) read(env *cli.Env) (catalog.Catalog, error) {
	in := env.Stdin
	if a.File != "-" {
		file, err := os.Open(a.File)
		if err != nil {
			return catalog.Catalog{}, err
		}
		defer file.Close()
		in = file
	}
	parsed, err := catalogfile.Read(in)
	if mistakes, ok := errors.AsType[catalogfile.Mistakes](err); ok {
		err = fileMistakes{a.File, mistakes}
	}
	return parsed, err
}

type fileMistakes struct {
	file string
	catalogfile.Mistakes
}

func (m fileMistakes) Error() string {
	return fmt.Sprintf("%s is not a sound catalog:\n  %s", m.file, strings.ReplaceAll(m.Mistakes.Error(), "\n", "\n  "))
}

type catalogCheckCommand struct {
	catalogArgument
	jsonFlag
}

func (c catalogCheckCommand) Run(env *cli.Env) error {
	parsed, err := c.read(env)
	found, unsound := errors.AsType[fileMistakes](err)
	switch {
	case c.JSON && unsound:
		return cmp.Or(env.PrintJSON(checkReport{found.Mistakes}), cli.ErrDiscrepancy)
	case err != nil:
		return err
	case c.JSON:
		return env.PrintJSON(checkReport{})
	}
	env.Linef("%s is sound. Items: %d. Declared sources: %d.", c.File, len(parsed.Items), len(parsed.Sources))
	return nil
}

type checkReport struct {
	Mistakes []catalogfile.Mistake `json:"mistakes"`
}

type catalogApplyCommand struct {
	catalogArgument
	DryRun bool `help:"Show what would change, and change nothing."`
	byFlag
	jsonFlag
}

func (c catalogApplyCommand) Run(ctx context.Context, env *cli.Env) error {
	parsed, err := c.read(env)
	if err != nil {
		return err
	}
	s, err := database(ctx, env, !c.DryRun)
	if err != nil {
		return err
	}
	var change catalogs.Change
	if c.DryRun {
		change, err = catalogs.Preview(ctx, s, parsed)
	} else {
		change, err = catalogs.Apply(ctx, s, parsed, c.operator("").Name)
	}
	if err != nil {
		return err
	}
	if c.JSON {
		return env.PrintJSON(change)
	}
	printChange(env, change, c.DryRun)
	return nil
}

func printChange(env *cli.Env, change catalogs.Change, dryRun bool) {
	for _, line := range slices.Concat(change.Changes, change.Effects) {
		env.Linef("%s", line)
	}
	for _, line := range change.Warnings {
		env.Linef("warning: %s", line)
	}
	switch {
	case len(change.Changes) == 0:
		env.Linef("No changes: the catalog stays at version %d.", change.Version)
	case dryRun:
		env.Linef("Dry run: this would become version %d.", change.Version)
	default:
		env.Linef("Applied as version %d.", change.Version)
	}
}

type catalogShowCommand struct {
	Example  bool  `xor:"which" help:"Print the example catalog instead, to start from. Needs no server."`
	Revision int32 `xor:"which" name:"at" placeholder:"VERSION" help:"Print an earlier version instead."`
	jsonFlag
}

func (c catalogShowCommand) Run(ctx context.Context, env *cli.Env) error {
	if c.Example && !c.JSON {
		_, err := env.Stdout.Write(catalogfile.Example())
		return err
	}
	stored, err := c.find(ctx, env)
	if err != nil {
		return err
	}
	if c.JSON {
		return env.PrintJSON(stored)
	}
	text, err := catalogfile.Format(stored.Catalog)
	if err != nil {
		return err
	}
	env.Linef("# Version %d, applied by %s at %s.", stored.Version, grants.Quote(stored.AppliedBy), operate.Clock(stored.AppliedAt))
	// What Linef escapes stands in double quotes, where YAML reads those escapes back.
	for line := range strings.Lines(string(text)) {
		env.Linef("%s", strings.TrimSuffix(line, "\n"))
	}
	return nil
}

func (c catalogShowCommand) find(ctx context.Context, env *cli.Env) (catalogs.Stored, error) {
	if c.Example {
		parsed, err := catalogfile.Parse(catalogfile.Example())
		return catalogs.Stored{Catalog: parsed}, err
	}
	s, err := database(ctx, env, false)
	if err != nil {
		return catalogs.Stored{}, err
	}
	return catalogs.Version(ctx, s, c.Revision)
}
