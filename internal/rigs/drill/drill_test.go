package drill_test

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/drill"
)

// run also checks that no process is left.
func run(ctx context.Context, t *testing.T, opts drill.Options) (*drill.Report, error) {
	t.Helper()
	if opts.Progress == nil {
		opts.Progress = t.Output()
	}
	report, err := drill.Run(ctx, opts)
	t.Logf("\n%s", report)
	processes, psErr := exec.Command("ps", "-A", "-ww", "-o", "args").Output()
	require.NoError(t, psErr)
	require.NotContains(t, string(processes), opts.Dir)
	return report, err
}

func requireEmpty(t *testing.T, dir string) {
	t.Helper()
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestShortDrill(t *testing.T) {
	t.Parallel()
	// Not t.TempDir, so that a failure's logs are kept.
	dir, err := os.MkdirTemp("", "short-drill-")
	require.NoError(t, err)
	opts := drill.Options{Seed: 1, Events: 20_000, Faults: len(drill.Kinds()), Dir: dir}
	report, err := run(t.Context(), t, opts)
	require.NoError(t, err)
	require.True(t, report.Correct())
	require.Equal(t, opts.Events, report.Events)
	require.Len(t, report.Faults, opts.Faults)
	require.Positive(t, report.Spends)
	require.Positive(t, report.Renames)
	require.Positive(t, report.Buys)
	require.Positive(t, report.Commands)
	require.Positive(t, report.Erased)
	require.NoError(t, os.Remove(dir), "it must be empty")
}

// edit replaces a text that occurs once in a file of the module.
type edit struct{ file, old, new string }

// mutant returns the flags that build a worker with the edits.
func mutant(t *testing.T, edits ...edit) []string {
	t.Helper()
	dir, replace := t.TempDir(), map[string]string{}
	for i, e := range edits {
		path, err := filepath.Abs(filepath.Join("../../..", e.file))
		require.NoError(t, err)
		if replace[path] == "" {
			replace[path] = path
		}
		source, err := os.ReadFile(replace[path])
		require.NoError(t, err)
		require.Equal(t, 1, strings.Count(string(source), e.old), "%s has changed; bring the mutant up to date: %q", e.file, e.old)
		replace[path] = filepath.Join(dir, fmt.Sprint(i))
		require.NoError(t, os.WriteFile(replace[path], []byte(strings.Replace(string(source), e.old, e.new, 1)), 0o600))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	return []string{"-overlay", filepath.Join(dir, "overlay.json")}
}

func TestAckingBeforeCommitIsCaught(t *testing.T) {
	t.Parallel()
	const decode = "\tb.decode(l.opts.Namespace)\n"
	flags := mutant(t, edit{"consumer/batch.go", decode, decode + "\tfor _, m := range b.messages {\n\t\tl.reply(m, nil)\n\t}\n"})
	report, err := run(t.Context(), t, drill.Options{Seed: 2, Events: 5000, Faults: 3, Only: []string{"postgres-cut"}, BuildFlags: flags, Dir: t.TempDir()})
	require.NoError(t, err)
	require.NoError(t, report.Failure)
	require.Positive(t, report.Verdict.Lost.Count)
	require.False(t, report.Correct())

	require.FileExists(t, filepath.Join(report.Folder, "worker-1.log"))
	require.NoDirExists(t, filepath.Join(report.Folder, "data"))
}

// The mutant still takes its locks and looks for receipts, so it doubles a grant
// only in a real race, while Redis is away.
func TestDroppingTheUniquenessGuardsIsCaught(t *testing.T) {
	t.Parallel()
	flags := mutant(t,
		edit{"schema/migrations/00008_ledger.sql", "alter table grantworker.ledger add primary key (business_id, source, line);", `
			alter table grantworker.ledger drop constraint within_quantity;
			create index on grantworker.ledger (business_id, source, line);`},
		// Or the refund of a doubled order would be retried for ever.
		edit{"schema/migrations/00001_grants.sql", "if written <> expected", "if written < expected"})
	report, err := run(t.Context(), t, drill.Options{Seed: 3, Events: 15_000, Faults: 4, Only: []string{"redis-killed"}, BuildFlags: flags, Dir: t.TempDir()})
	require.NoError(t, err)
	require.NoError(t, report.Failure)
	require.Positive(t, report.Verdict.Doubled.Count)
	require.ErrorContains(t, report.Audit, "guard_missing")
}

// interrupter cancels when a line of progress has the text.
type interrupter struct {
	text   string
	cancel context.CancelFunc
}

func (i interrupter) Write(line []byte) (int, error) {
	if strings.Contains(string(line), i.text) {
		i.cancel()
	}
	return len(line), nil
}

func TestInterruptLeavesNothing(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	dir := t.TempDir()
	_, err := run(ctx, t, drill.Options{Events: 1000, Faults: 1, Only: []string{"worker-frozen"}, Dir: dir, Progress: interrupter{"worker-frozen", cancel}})
	require.ErrorIs(t, err, context.Canceled)
	requireEmpty(t, dir)
}

func TestCheckerSharesNoCodeWithTheWorker(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Name}}{{end}}", "./checker").Output()
	require.NoError(t, err)
	require.Equal(t, []string{"workload", "checker"}, strings.Fields(string(out)))
}
