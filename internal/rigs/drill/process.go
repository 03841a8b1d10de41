package drill

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"

	"github.com/grantworker/grantworker/internal/rigs/servers"
)

// process is a worker or a NATS node, which can be started again and again.
type process struct {
	name string
	args []string
	env  []string
	log  string
	// url is where it answers /healthz.
	url string
	// died is told of an exit that the drill did not ask for, or an unclean drain.
	died func(string)

	mu     sync.Mutex
	os     *os.Process
	exited chan struct{}
	ending syscall.Signal
}

func (p *process) start() error {
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.args[0], p.args[1:]...)
	// Never nil, so that no GRANT_ setting of the caller's can lead to other servers.
	cmd.Env, cmd.Stdout, cmd.Stderr = append([]string{}, p.env...), log, log
	wait, err := servers.Spawn(cmd, syscall.SIGKILL)
	if err != nil {
		return fmt.Errorf("start %s: %w", p.name, err)
	}
	exited := make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.os, p.exited, p.ending = cmd.Process, exited, 0
	go func() {
		defer close(exited)
		err := wait()
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.ending == 0 || p.ending == syscall.SIGTERM && err != nil {
			p.died(fmt.Sprintf("%s at %s (%s)", p.name, time.Now().Format(time.TimeOnly), cmd.ProcessState))
		}
	}()
	return nil
}

// signal does nothing to a process that is not running.
func (p *process) signal(s syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s == syscall.SIGKILL || s == syscall.SIGTERM {
		p.ending = s
	}
	if p.os != nil {
		_ = p.os.Signal(s)
	}
}

// end sends the signal, and waits until the process is gone.
func (p *process) end(ctx context.Context, s syscall.Signal) error {
	p.signal(s)
	if p.exited == nil {
		return nil
	}
	select {
	case <-p.exited:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(patience):
		return fmt.Errorf("%s is still running %s after the signal %q", p.name, patience, s)
	}
}

// await waits until a path answers 200.
func (p *process) await(ctx context.Context, path string) error {
	return await(ctx, p.name+" to answer "+path, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url+path, nil)
		if err != nil {
			return err
		}
		response, err := httpClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	})
}

// httpClient has a transport of its own, which uses no proxy from the environment.
var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: workload.Spenders}}
