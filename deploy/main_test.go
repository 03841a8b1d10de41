// Package deploy_test loads the files of this folder into real servers, and runs
// the real programs against them.
package deploy_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/commands/grantworker"
	"github.com/grantworker/grantworker/internal/commands/publisher"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

const exampleCatalog = "../internal/files/catalogfile/example.yaml"

type settings = fleettest.Settings

// TestMain puts the test binary on the PATH under both programs' names.
func TestMain(m *testing.M) {
	testscript.Main(suite{m}, map[string]func(){
		"grantworker": func() { os.Exit(grantworker.Main()) },
		"publisher":   func() { os.Exit(publisher.Main()) },
	})
}

type suite struct{ m *testing.M }

func (s suite) Run() int {
	setNATSPasswords()
	return servertest.Main(s.m)
}

func with(base settings, changes ...settings) settings {
	merged := maps.Clone(base)
	for _, change := range changes {
		maps.Copy(merged, change)
	}
	return merged
}

// command inherits no variable, so it reaches no server but the test's.
func command(env settings, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	// The time-outs are for a loaded machine.
	for name, value := range with(settings{"GORACE": "atexit_sleep_ms=0", "GRANT_DATABASE_TIMEOUT": "30s", "GRANT_NATS_TIMEOUT": "10s"}, env) {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

func run(t *testing.T, env settings, args ...string) string {
	t.Helper()
	output, err := command(env, args...).CombinedOutput()
	require.NoError(t, err, "%v: %s", args, output)
	return string(output)
}

func runFailing(t *testing.T, env settings, args ...string) string {
	t.Helper()
	output, err := command(env, args...).CombinedOutput()
	require.Error(t, err, "%v: %s", args, output)
	return string(output)
}

// process runs in the background, at most until the test ends.
type process struct {
	url     string
	logFile string
	// stop sends SIGTERM, and waits.
	stop func() error
}

func spawn(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	wait, err := servers.Spawn(cmd, syscall.SIGKILL)
	require.NoError(t, err)
	p := &process{logFile: log.Name(), stop: sync.OnceValue(func() error {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		return wait()
	})}
	t.Cleanup(func() {
		if _ = p.stop(); t.Failed() {
			t.Logf("log of %v:\n%s", cmd.Args, p.log())
		}
	})
	return p
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

// startWorker runs `grantworker run`, and waits until it is ready.
func startWorker(t *testing.T, env settings) *process {
	t.Helper()
	addr := freeAddr(t)
	p := spawn(t, command(with(env, settings{"GRANT_HTTP_ADDR": addr}), "grantworker", "run"))
	p.url = "http://" + addr
	fleettest.Await(t, func(t *assert.CollectT) {
		status, body := p.get("/readyz")
		require.Equal(t, http.StatusOK, status, body)
	})
	return p
}

func (p *process) get(path string) (status int, body string) {
	return (&fleettest.Replica{URL: p.url}).Get(path)
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), fleettest.Patience)
	t.Cleanup(cancel)
	return ctx
}

func freeAddr(t *testing.T) string {
	t.Helper()
	addr, err := servers.FreeAddr()
	require.NoError(t, err)
	return addr
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// purchases returns the orders from first up to, and not including, end.
func purchases(first, end int) (bodies []string) {
	for n := first; n < end; n++ {
		bodies = append(bodies, fmt.Sprintf(`{"order_id":"A%d","uid":%d,"item_id":1}`, n, 20000+n%500))
	}
	return bodies
}
