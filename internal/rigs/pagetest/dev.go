package pagetest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/servers"
)

// patience bounds a start and a page. It is generous, for a loaded machine.
const patience = 2 * time.Minute

// Dev is a running `grantworker dev`, in a directory that stands for a clone.
type Dev struct {
	// Dir has bin/ and .grantworker/. A test may add what else its page reads.
	Dir string
	// Env is what a page's commands start with. It has no settings of the test's own.
	Env []string
}

// Start runs `grantworker dev` until the test ends. The directory bin holds both programs.
func Start(t testing.TB, bin string) *Dev {
	t.Helper()
	d := &Dev{Dir: t.TempDir(), Env: slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GRANT_") && !strings.HasPrefix(v, "GRANT_TEST_")
	})}
	d.Env = append(d.Env, "GORACE=atexit_sleep_ms=0", "CURL_HOME="+d.Dir)
	require.NoError(t, os.Symlink(bin, filepath.Join(d.Dir, "bin")))
	// On a terminal, curl shows no progress meter.
	require.NoError(t, os.WriteFile(filepath.Join(d.Dir, ".curlrc"), []byte("no-progress-meter\nnoproxy = 127.0.0.1\n"), 0o600))

	var log bytes.Buffer
	dev := exec.Command(filepath.Join(bin, "grantworker"), "dev", "--any-port")
	dev.Dir, dev.Env, dev.Stdout, dev.Stderr = d.Dir, d.Env, &log, &log
	wait, err := servers.Spawn(dev, syscall.SIGTERM)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = dev.Process.Signal(syscall.SIGTERM) // If it has ended by itself, wait says how.
		if err := wait(); err != nil {
			t.Errorf("grantworker dev ended with %v, and printed:\n%s", err, &log)
		}
	})
	require.Eventually(t, func() bool {
		ready := exec.Command("sh", "-c", `test -s .grantworker/env && . .grantworker/env && curl --fail "$API/readyz"`)
		ready.Dir, ready.Env = d.Dir, d.Env
		return ready.Run() == nil
	}, patience, 50*time.Millisecond, "grantworker dev did not become ready")
	return d
}

// Follow runs the commands of the Markdown pages, all in one shell, and checks what each prints.
func (d *Dev) Follow(t testing.TB, pages ...string) {
	t.Helper()
	const separator = "\x1e"
	steps := parse(strings.Join(pages, "\n"))
	require.NotEmpty(t, steps, "the page has no example to run")
	var script strings.Builder
	script.WriteString("set -e\n")
	for _, s := range steps {
		script.WriteString(s.command + "printf '" + separator + "'\n")
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-c", script.String())
	shell.Dir, shell.Env, shell.WaitDelay = d.Dir, d.Env, time.Second
	out, err := shell.CombinedOutput()
	printed := strings.Split(string(out), separator)
	for i, s := range steps {
		if i == len(printed)-1 {
			t.Fatalf("$ %sfailed with %v, and printed:\n%s", s.command, err, printed[i])
		} else if !s.shows(printed[i]) {
			t.Errorf("$ %sprinted:\n%s\nbut the page shows:\n%s", s.command, printed[i], s.output)
		}
	}
}
