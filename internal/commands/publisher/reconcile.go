package publisher

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/files/eventfile"
)

type reconcileCommand struct {
	eventInput
	WriteMissing string `placeholder:"FILE" help:"Write the missing events here, as JSON Lines for send."`
	All          bool   `help:"List every finding, and not just the first of each kind."`
	JSON         bool   `help:"Report in JSON, with every finding."`
}

type reconciliation struct {
	File     *fileReport  `json:"file"`
	Counts   map[kind]int `json:"counts"`
	Findings []finding    `json:"findings"`
}

func (c *reconcileCommand) Run(ctx context.Context, env *cli.Env) error {
	if err := c.checkOutput(env, "--write-missing", c.WriteMissing); err != nil {
		return err
	}
	settings, err := env.Config(ctx, config.Postgres)
	if err != nil {
		return err
	}
	set, err := c.load(ctx, env)
	if err != nil {
		return err
	}
	defer set.Close()
	s, err := env.Reader(ctx, settings)
	if err != nil {
		return err
	}
	r := reconciliation{File: summarize(set), Counts: map[kind]int{}}
	for _, k := range kinds {
		r.Counts[k] = 0
	}
	var absent []eventfile.RawEvent
	err = compare(ctx, env, s, set, func(raw eventfile.RawEvent, f finding) {
		r.Counts[f.Kind]++
		if f.Kind != matching && (c.All || c.JSON || r.Counts[f.Kind] <= maxListed) {
			r.Findings = append(r.Findings, f)
		}
		if f.Kind == missing && c.WriteMissing != "" {
			absent = append(absent, raw)
		}
	})
	if err != nil {
		return err
	}
	if r.File.WithheldFile, err = c.withhold(set); err != nil {
		return err
	}
	// Even when empty, so that an earlier run's list is not taken for today's.
	if c.WriteMissing != "" {
		if err := writeFile(c.WriteMissing, os.O_TRUNC, func(w io.Writer) error { return writeEvents(w, absent) }); err != nil {
			return err
		}
		env.Notef("Wrote %s to %s.", count(len(absent), "missing event"), c.WriteMissing)
	}
	wrong := r.Counts[missing] + r.Counts[different] + r.Counts[refused] + r.Counts[refunded] + r.File.Withheld
	return env.Conclude(c.JSON, r, func() { r.print(env.Linef) }, wrong > 0)
}

func writeEvents(to io.Writer, raws []eventfile.RawEvent) error {
	w := bufio.NewWriter(to) // keeps its first error for Flush
	for _, raw := range raws {
		if grants.Decode("", raw.JSON).Type == raw.Type { // An ambiguous event is kept as it came.
			_, _ = fmt.Fprintf(w, "%s\n", raw.JSON)
			continue
		}
		_, _ = fmt.Fprintf(w, "{\"type\":%q,%s\n", raw.Type, raw.JSON[1:])
	}
	return w.Flush()
}

func (r *reconciliation) print(line printer) {
	r.File.print(line)
	for _, k := range kinds {
		left := r.Counts[k]
		if left > 0 || k == matching {
			line("%11s %s", number(left), k)
		}
		for _, f := range r.Findings {
			if f.Kind == k {
				line("%13s %s %d: %s", "", r.File.unit, f.Row, f)
				left--
			}
		}
		if left > 0 && k != matching {
			line("%13s … and %s more; --all lists them", "", number(left))
		}
	}
}
