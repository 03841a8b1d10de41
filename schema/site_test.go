// These tests upgrade what the release of schema version 7 stored, with the real programs.
package schema_test

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/commands/grantworker"
	"github.com/grantworker/grantworker/internal/commands/publisher"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

func TestMain(m *testing.M) {
	testscript.Main(servertest.Suite{M: m}, map[string]func(){
		"grantworker": func() { os.Exit(grantworker.Main()) },
		"publisher":   func() { os.Exit(publisher.Main()) },
	})
}

// site is a database and a NATS server, and the programs that work on them.
type site struct {
	*fleettest.Fleet
	t    *testing.T
	nats *servers.NATS
	// bin holds the release's programs. If it is empty, those of this build run.
	bin string
	// api is the address of the latest worker.
	api string
}

func newSite(t *testing.T, databaseURL, natsDir string) *site {
	nats, err := servers.StartNATS(t.Context(), servers.NATSOptions{Dir: natsDir})
	require.NoError(t, err)
	t.Cleanup(nats.Stop)
	s := &site{Fleet: fleettest.On(t, databaseURL, nats.URL()), t: t, nats: nats}
	s.Namespace = ""
	s.Settings = fleettest.Settings{
		"GRANT_DATABASE_URL": databaseURL, "GRANT_NATS_URL": nats.URL(), "GRANT_LOG_FORMAT": "text",
		"GRANT_API_TOKENS": `[{"name":"game","token":"token-of-the-game","scopes":["read","spend"]},
			{"name":"shop","token":"token-of-the-shop","scopes":["spend"]}]`,
		// Nothing in the fixture may age out.
		"GRANT_REPLAY_WINDOW": "876000h", "GRANT_RESULTS_MAX_AGE": "876000h",
		"GRANT_DATABASE_TIMEOUT": "30s", "GRANT_NATS_TIMEOUT": "10s", "GORACE": "atexit_sleep_ms=0",
	}
	return s
}

// command takes a program and its arguments, separated by spaces.
func (s *site) command(line, stdin string) *exec.Cmd {
	words := strings.Fields(line)
	cmd := exec.Command(filepath.Join(s.bin, words[0]), words[1:]...)
	cmd.Stdin = strings.NewReader(stdin)
	for name, value := range s.Settings {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

func (s *site) run(line string, stdin ...string) string {
	s.t.Helper()
	output, err := s.command(line, strings.Join(stdin, "\n")).CombinedOutput()
	require.NoError(s.t, err, "%s: %s", line, output)
	return string(output)
}

// refusal returns what a failing command says after the name of its database.
func (s *site) refusal(line string, stdin ...string) string {
	s.t.Helper()
	output, err := s.command(line, strings.Join(stdin, "\n")).CombinedOutput()
	require.EqualError(s.t, err, "exit status 1", "%s: %s", line, output)
	_, said, _ := strings.Cut(string(output), "grantworker: "+s.Store.Server()+": ")
	return strings.TrimSpace(said)
}

// background starts a command. Calling end sends it the signal, and waits for it.
func (s *site) background(line string, signal syscall.Signal) (output func() string, end func()) {
	log, err := os.CreateTemp(s.t.TempDir(), "log")
	require.NoError(s.t, err)
	cmd := s.command(line, "")
	cmd.Stdout, cmd.Stderr = log, log
	wait, err := servers.Spawn(cmd, syscall.SIGKILL)
	require.NoError(s.t, err)
	require.NoError(s.t, log.Close())
	end = sync.OnceFunc(func() { _, _ = cmd.Process.Signal(signal), wait() })
	output = func() string { text, _ := os.ReadFile(log.Name()); return string(text) }
	s.t.Cleanup(func() {
		if end(); s.t.Failed() {
			s.t.Logf("%s:\n%s", line, output())
		}
	})
	return output, end
}

// startWorker returns once the worker serves HTTP, whether or not it is ready.
func (s *site) startWorker() (log func() string, stop func()) {
	addr, err := servers.FreeAddr()
	require.NoError(s.t, err)
	s.Settings["GRANT_HTTP_ADDR"], s.api = addr, "http://"+addr
	log, stop = s.background("grantworker run", syscall.SIGTERM)
	s.awaitText(func() string { _, body := (&fleettest.Replica{URL: s.api}).Get("/healthz"); return body }, "ok\n")
	return log, stop
}

// withIdleWorker runs fn beside a worker that can answer, but finds nothing to
// settle: NATS is away, and the parked events are locked.
func (s *site) withIdleWorker(fn func()) {
	s.nats.Stop()
	parked := s.begin(`select from grantworker.parked_events for update`)
	_, stop := s.startWorker()
	fn()
	stop()
	require.NoError(s.t, parked.Rollback(s.t.Context()))
	require.NoError(s.t, s.nats.Start(s.t.Context()))
	fleettest.Await(s.t, func(t *assert.CollectT) { require.True(t, s.Conn.IsConnected()) })
}

func (s *site) awaitText(text func() string, part string) {
	s.t.Helper()
	fleettest.Await(s.t, func(t *assert.CollectT) { require.Contains(t, text(), part) })
}

func (s *site) exec(sql string) {
	s.t.Helper()
	_, err := s.DB.Exec(s.t.Context(), sql)
	require.NoError(s.t, err)
}

// begin runs sql in a transaction, and leaves that open.
func (s *site) begin(sql string) pgx.Tx {
	s.t.Helper()
	tx, err := s.DB.Begin(s.t.Context())
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = tx.Rollback(s.t.Context()) })
	_, err = tx.Exec(s.t.Context(), sql)
	require.NoError(s.t, err)
	return tx
}

// call is a request to the API, and its answer.
type call struct {
	Caller, Method, Path, Key, Body string

	Status   int
	Answer   string
	Replayed bool
}

// send makes the request, and returns it with the answer that it gets now.
func (s *site) send(c call) call {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), c.Method, s.api+"/v1/"+c.Path, strings.NewReader(c.Body))
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer token-of-the-"+c.Caller)
	request.Header.Set("Idempotency-Key", c.Key)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	c.Status, c.Answer, c.Replayed = response.StatusCode, string(answer), response.Header.Get("Idempotent-Replayed") == "true"
	return c
}

func (s *site) get(path string) call {
	s.t.Helper()
	return s.send(call{Caller: "game", Method: http.MethodGet, Path: path})
}
