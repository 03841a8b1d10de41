package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/grantworker/grantworker/internal/rigs/servers"
)

type process struct {
	cmd      *exec.Cmd
	output   bytes.Buffer
	stopping atomic.Bool
	exited   chan struct{}
	err      error // set before exited is closed
}

// spawn starts a program with none of the caller's environment, so that a stray
// GRANT_ or GOGC variable cannot change what is measured.
func spawn(env []string, program string, args ...string) (*process, error) {
	p := &process{cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	wait, err := servers.Spawn(p.cmd, syscall.SIGKILL)
	if err != nil {
		return nil, err
	}
	go func() {
		p.err = wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) stop() {
	p.stopping.Store(true)
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(30 * time.Second):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// failure describes a process that has exited.
func (p *process) failure() error {
	output := p.output.Bytes()
	return fmt.Errorf("%s %s: %s\n%s", filepath.Base(p.cmd.Path), strings.Join(p.cmd.Args[1:], " "),
		p.cmd.ProcessState, bytes.TrimSpace(output[max(0, len(output)-2000):]))
}

// serve starts a program that must keep running: the run fails if it does not.
func (r *rig) serve(env []string, program string, args ...string) (*process, error) {
	p, err := spawn(env, program, args...)
	if err != nil {
		return nil, err
	}
	r.onClose(p.stop)
	go func() {
		if <-p.exited; !p.stopping.Load() {
			r.abort(p.failure())
		}
	}()
	return p, nil
}

// A finished is what one of the product's commands printed and used.
type finished struct {
	output string
	cpu    time.Duration
	peakMB float64
}

// command runs one of the product's commands to a successful end.
func (r *rig) command(ctx context.Context, database, program string, args ...string) (finished, error) {
	p, err := spawn(r.settings(database), r.binary(program), args...)
	if err != nil {
		return finished{}, err
	}
	// The figure in the exit status would not do: it counts the harness's
	// memory, which the child shares until it execs.
	var peak float64
	for {
		select {
		case <-time.After(20 * time.Millisecond):
			peak = max(peak, peakMB(p.pid()))
		case <-ctx.Done():
			p.stop()
			return finished{}, context.Cause(ctx)
		case <-p.exited:
			if p.err != nil {
				return finished{}, p.failure()
			}
			return finished{p.output.String(), p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime(), peak}, nil
		}
	}
}
