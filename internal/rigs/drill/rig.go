package drill

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/grantworker/grantworker/internal/rigs/drill/link"
	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
	"github.com/grantworker/grantworker/internal/rigs/servers"
)

const replicas = 3

// rig is the fleet and its servers.
type rig struct {
	data, logs              string
	grantworker, natsServer string
	token                   string
	// size is the number of events in the drill.
	size int

	postgres database
	nats     cluster
	redis    *servers.Redis
	// redisLink leads to redis.
	redisLink *link.Link
	workers   []*process
	pulse     pulse
	probes    probes

	mu      sync.Mutex
	closers []func()
	exits   []string
}

func (r *rig) onClose(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closers = append(r.closers, f)
}

func (r *rig) close() {
	for _, f := range slices.Backward(r.closers) {
		f()
	}
	httpClient.CloseIdleConnections()
}

func (r *rig) openLink(upstream string) (*link.Link, error) {
	l, err := link.Open(upstream)
	if err == nil {
		r.onClose(func() { l.Set(link.None); l.Cut() })
	}
	return l, err
}

func (r *rig) newProcess(name, httpAddr string, env []string, args ...string) *process {
	p := &process{name: name, args: args, env: env, log: filepath.Join(r.logs, name+".log"), url: "http://" + httpAddr}
	p.died = func(how string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.exits = append(r.exits, how)
	}
	r.onClose(func() { _ = p.end(context.Background(), syscall.SIGKILL) })
	return p
}

// build compiles the worker, and the NATS server at the version that go.mod names.
func (r *rig) build(ctx context.Context, flags []string) error {
	bin := filepath.Join(r.data, "bin")
	r.grantworker, r.natsServer = filepath.Join(bin, "grantworker"), filepath.Join(bin, "nats-server")
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{"build", "-ldflags=-w", "-o", bin + "/"}, flags,
		[]string{"github.com/grantworker/grantworker/cmd/grantworker", "github.com/nats-io/nats-server/v2"})...)
	// So that an interrupted build leaves neither compilers nor their files behind.
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "GOTMPDIR="+r.data), &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build the worker (the drill runs in a checkout): %w\n%s", err, output)
	}
	return nil
}

func (r *rig) startRedis(ctx context.Context) (err error) {
	if r.redis, err = servers.StartRedis(ctx, servers.RedisOptions{Dir: r.data, Args: []string{"--save", ""}}); err != nil {
		return err
	}
	r.onClose(r.redis.Crash)
	r.redisLink, err = r.openLink(r.redis.Addr())
	return err
}

// command runs grantworker once.
func (r *rig) command(ctx context.Context, databaseURL, stdin string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, r.grantworker, args...)
	cmd.Env = []string{"GRANT_DATABASE_URL=" + databaseURL, "GRANT_NATS_URL=" + strings.Join(r.nats.direct, ",")}
	cmd.Stdin = strings.NewReader(stdin)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("grantworker %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return nil
}

// startWorkers leaves every setting that it can at its default.
func (r *rig) startWorkers(ctx context.Context) error {
	databaseURL, err := r.postgres.linkedURL()
	if err != nil {
		return err
	}
	redisURL, err := url.Parse(r.redis.URL())
	if err != nil {
		return err
	}
	redisURL.Host, r.token = r.redisLink.Addr(), rand.Text()+rand.Text()
	addrs, err := freeAddrs(replicas)
	if err != nil {
		return err
	}
	for i, addr := range addrs {
		worker := r.newProcess(fmt.Sprintf("worker-%d", i+1), addr, []string{
			"GRANT_DATABASE_URL=" + databaseURL,
			"GRANT_NATS_URL=" + strings.Join(r.nats.linked, ","),
			"GRANT_REDIS_URL=" + redisURL.String(),
			"GRANT_STREAM_REPLICAS=3",
			"GRANT_HTTP_ADDR=" + addr,
			`GRANT_API_TOKENS=[{"name":"` + workload.Caller + `","token":"` + r.token + `","scopes":["spend","buy"]}]`,
		}, r.grantworker, "run")
		r.workers = append(r.workers, worker)
		if err := worker.start(); err != nil {
			return err
		}
	}
	return r.awaitReady(ctx)
}

func (r *rig) awaitReady(ctx context.Context) error {
	for _, worker := range r.workers {
		if err := worker.await(ctx, "/readyz"); err != nil {
			return err
		}
	}
	return nil
}

// awaitCalm waits until no earlier fault has anything left to show.
func (r *rig) awaitCalm(ctx context.Context) error {
	return inTurn(ctx, r.nats.awaitLeaders, r.awaitReady, r.nats.awaitAcked)
}

// awaitIdle waits until the fleet has nothing left to do. An event whose order
// or refund was lost or doubled may wait for ever, so that is left to the checker.
func (r *rig) awaitIdle(ctx context.Context) error {
	if err := r.nats.awaitAcked(ctx); err != nil {
		return err
	}
	return r.postgres.awaitTrue(ctx, "scheduled, failed and waiting events to be released and results relayed",
		`select not exists (select from grantworker.outbox) and not exists (select from grantworker.parked_events p where case
			when reason <> 'waiting' then due_at is not null or reason = 'failed'
			when exists (select from grantworker.ledger where business_id = p.business_id group by line having count(*) > 1) then false
			when type = 'refund' then exists (select from grantworker.receipts where business_id = p.business_id and asked <> '')
			else exists (select from grantworker.ledger where business_id = p.business_id and act = 'refund'
				and coalesce(refund_id, '') = coalesce(convert_from(payload, 'UTF8')::jsonb ->> 'refund_id', '')) end)`)
}
