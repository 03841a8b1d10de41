package servers

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// RedisOptions configure StartRedis.
type RedisOptions struct {
	// Dir keeps the snapshot, the log and the generated password between runs.
	Dir string
	// Port is the port on loopback; 0 takes a free one.
	Port int
	// Args are further arguments of redis-server, such as "--save", "".
	Args []string
}

// Redis is a Redis or Valkey server running as a child process.
type Redis struct {
	child
	args   []string
	secret string
}

// StartRedis starts Redis and returns once it answers. The context bounds only the start.
func StartRedis(ctx context.Context, opts RedisOptions) (*Redis, error) {
	site, err := newSite(opts.Dir, "redis", opts.Port)
	if err != nil {
		return nil, fmt.Errorf("start Redis: %w", err)
	}
	r := &Redis{site: site, stopSignal: syscall.SIGTERM, crashSignal: syscall.SIGKILL, args: opts.Args}
	if err := r.Start(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

// Start starts a stopped server again, on the same port and data.
func (r *Redis) Start(ctx context.Context) error {
	if err := r.start(ctx, r.prepare, r.ping); err != nil {
		return fmt.Errorf("start Redis: %w", err)
	}
	return nil
}

// URL returns the server's URL, with its password.
func (r *Redis) URL() string { return "redis://default:" + r.secret + "@" + r.Addr() }

func (r *Redis) prepare(context.Context) (*exec.Cmd, error) {
	program, err := findRedis()
	if err != nil {
		return nil, err
	}
	if r.secret == "" {
		if r.secret, err = r.password(); err != nil {
			return nil, err
		}
	}
	// A file, because any local user can read a command line.
	config := fmt.Appendf(nil, "bind %s\nport %d\nrequirepass %s\n", loopback, r.port, r.secret)
	if err := os.WriteFile(r.base+".conf", config, 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(program, append([]string{r.base + ".conf"}, r.args...)...)
	cmd.Dir = r.base
	cmd.Env = append(os.Environ(), "LC_ALL=C") // Redis exits on a locale that is not installed.
	return cmd, os.MkdirAll(r.base, 0o700)
}

func (r *Redis) ping(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.Addr())
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(probeTimeout))
	if _, err := fmt.Fprintf(conn, "AUTH %s\r\nPING\r\n", r.secret); err != nil {
		return err
	}
	replies := bufio.NewReader(conn)
	for _, want := range []string{"+OK", "+PONG"} {
		reply, err := replies.ReadString('\n')
		if err != nil {
			return err
		}
		if reply = strings.TrimSpace(reply); reply != want {
			return fmt.Errorf("it answered %q", reply)
		}
	}
	return nil
}
