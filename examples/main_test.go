// Package examples_test runs the recipes and the docs' snippets against a real worker,
// on a NATS server with the shipped users.
package examples_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
)

// password is every NATS user's. It ends in a character that a URL has to escape.
var password = "p" + rand.Text() + "@"

func TestMain(m *testing.M) {
	for _, user := range []string{"SHOP", "CHAT", "SIGNUP", "PAYMENTS", "WORKER", "OPERATOR", "AUDITOR", "ADMIN"} {
		_ = os.Setenv("NATS_"+user+"_PASSWORD", password)
	}
	os.Exit(servertest.Main(m))
}

// site is a running worker with the recipes' catalog.
type site struct {
	*fleettest.Fleet
	t    *testing.T
	nats *servers.NATS
	// root is where commands run.
	root string
}

func newSite(t *testing.T) *site {
	server, err := servers.StartNATS(t.Context(), servers.NATSOptions{Dir: t.TempDir(), ConfigFile: "../deploy/nats/users.conf"})
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	s := &site{t: t, nats: server, root: ".."}
	s.Fleet = fleettest.On(t, servertest.Database(t), s.url("admin"))
	require.NoError(t, s.Store.Migrate(t.Context(), nil))
	storetest.Apply(t, s.Store, readFile(t, "catalog.yaml"))
	s.Namespace = ""
	s.Start(fleettest.Settings{"GRANT_NAMESPACE": "", "GRANT_NATS_URL": s.url("worker"), "GRANT_NATS_INBOX_PREFIX": "_INBOX_worker"})
	return s
}

// url lists the server twice, as it would list a cluster's servers.
func (s *site) url(user string) string {
	url := fmt.Sprintf("nats://%s:%s@%s", user, strings.ReplaceAll(password, "@", "%40"), s.nats.Addr())
	return url + "," + url
}

// command returns a shell script that logs in as the user.
func (s *site) command(user, script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 3*fleettest.Patience) // It may have to compile first.
	s.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "sh", "-ec", script)
	cmd.Dir = s.root
	cmd.Env = append(os.Environ(), "GRANT_NAMESPACE=", "GRANT_NATS_URL="+s.url(user), "GRANT_NATS_INBOX_PREFIX=_INBOX_"+user,
		"SHOP_NATS_URL="+s.url("shop"), "PAYMENTS_NATS_URL="+s.url("payments"))
	return cmd
}

// run runs a script as the shop, and waits until its events are settled.
func (s *site) run(script string) {
	s.t.Helper()
	output, err := s.command("shop", script).CombinedOutput()
	require.NoError(s.t, err, "%s: %s", script, output)
	s.AwaitAcked()
}

// process runs in the background, at most until the test ends.
type process struct {
	t    *testing.T
	log  string
	stop func()
}

func (s *site) start(user, script string) *process {
	log, err := os.Create(filepath.Join(s.t.TempDir(), "log"))
	require.NoError(s.t, err)
	defer log.Close()
	cmd := s.command(user, script)
	cmd.Stdout, cmd.Stderr = log, log
	wait, err := servers.Spawn(cmd, syscall.SIGKILL)
	require.NoError(s.t, err)
	p := &process{t: s.t, log: log.Name(), stop: sync.OnceFunc(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // The shell's children are in its group.
		_ = wait()
	})}
	s.t.Cleanup(p.stop)
	return p
}

func (p *process) output() string { return readFile(p.t, p.log) }

func (p *process) await(text string) {
	p.t.Helper()
	fleettest.Await(p.t, func(t *assert.CollectT) { require.Contains(t, p.output(), text) })
}

// awaitHeard waits until the listener has acked every refusal.
func (s *site) awaitHeard(refusals int) {
	s.t.Helper()
	s.AwaitRows(`select count(*) from grantworker.receipts where outcome = 'refused'`, fmt.Sprint(refusals))
	s.AwaitRows(`select count(*) from grantworker.outbox`, "0")
	fleettest.Await(s.t, func(t *assert.CollectT) {
		consumer, err := s.JS.Consumer(s.t.Context(), "GRANT_RESULTS", "payments_refused_purchase")
		require.NoError(t, err)
		info := consumer.CachedInfo()
		require.NotZero(t, info.Delivered.Consumer)
		require.Zero(t, int(info.NumPending)+info.NumAckPending)
	})
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}
