package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = 2 * time.Minute // covers crash recovery on a busy machine
	stopTimeout  = time.Minute
	probeTimeout = 5 * time.Second
	probeEvery   = 10 * time.Millisecond
)

// A child is a server that runs as a process of its own.
type child struct {
	site
	stopSignal, crashSignal syscall.Signal

	mu      sync.Mutex
	process *os.Process
	exited  chan struct{} // closed once the process is gone and the site is free
}

// start claims the site, runs what prepare returns, and waits until probe passes.
func (c *child) start(ctx context.Context, prepare func(context.Context) (*exec.Cmd, error), probe func(context.Context) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	release, err := c.claim()
	if err != nil {
		return err
	}
	cmd, err := prepare(ctx)
	if err == nil {
		err = c.spawn(cmd, release)
	}
	if err != nil {
		release()
		return err
	}
	for {
		if err = probe(ctx); err == nil {
			return nil
		}
		select {
		case <-time.After(probeEvery):
		case <-c.exited:
			return fmt.Errorf("it exited (%s); %s", cmd.ProcessState, c.logTail())
		case <-ctx.Done():
			c.end(c.crashSignal)
			return fmt.Errorf("it did not become ready: %w; %s", errors.Join(ctx.Err(), err), c.logTail())
		}
	}
}

func (c *child) spawn(cmd *exec.Cmd, onExit func()) error {
	defer closeExtraFiles(cmd)
	log, err := os.OpenFile(c.base+".log", os.O_CREATE|os.O_WRONLY|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	wait, err := Spawn(cmd, c.crashSignal)
	if err != nil {
		return err
	}
	exited := make(chan struct{})
	c.process, c.exited = cmd.Process, exited
	go func() {
		_ = wait() // start reports an early exit, and a later one is in the log.
		onExit()
		close(exited)
	}()
	return nil
}

// PID returns the id of the server's process, or of its last one if it is stopped.
func (c *child) PID() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.process.Pid
}

// Stop shuts the server down cleanly and waits until it is gone. It does
// nothing to a server that is not running.
func (c *child) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(c.stopSignal)
}

// Crash ends the server without letting it save anything, and waits until it is gone.
func (c *child) Crash() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(c.crashSignal)
}

func (c *child) end(first syscall.Signal) {
	for _, signal := range []syscall.Signal{first, c.crashSignal, syscall.SIGKILL} {
		_ = c.process.Signal(signal)
		_ = c.process.Signal(syscall.SIGCONT) // A test may have frozen it.
		select {
		case <-c.exited:
			return
		case <-time.After(stopTimeout):
		}
	}
}

func (c *child) logTail() string {
	path := c.base + ".log"
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return path + " ends:\n" + strings.Join(lines[max(0, len(lines)-8):], "\n")
}
