package servers

import (
	"context"
	"fmt"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
)

// A stream reserves its whole size limit, and the server's own default, a share
// of the free disk, would refuse a large stream that holds next to nothing.
const natsStoreLimit = 1 << 40

// NATSOptions configure StartNATS.
type NATSOptions struct {
	// Dir keeps the streams between runs.
	Dir string
	// Port is the port on loopback; 0 takes a free one.
	Port int
	// ConfigFile is an optional nats-server configuration, for accounts, TLS
	// or a cluster. Dir and Port replace its store folder and client address.
	ConfigFile string
}

// NATS is a NATS server with JetStream, running inside this process.
type NATS struct {
	site
	configFile string

	mu      sync.Mutex
	server  *server.Server
	release func() // nil while stopped
}

// StartNATS starts NATS and returns once it takes connections. The context bounds only the start.
func StartNATS(ctx context.Context, opts NATSOptions) (*NATS, error) {
	site, err := newSite(opts.Dir, "nats", opts.Port)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	n := &NATS{site: site, configFile: opts.ConfigFile}
	if err := n.Start(ctx); err != nil {
		return nil, err
	}
	return n, nil
}

// Start starts a stopped server again, on the same port and data.
func (n *NATS) Start(ctx context.Context) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	release, err := n.claim()
	if err != nil {
		return fmt.Errorf("start NATS: %w", err)
	}
	running, err := n.launch(ctx)
	if err != nil {
		release()
		return fmt.Errorf("start NATS: %w", err)
	}
	n.server, n.release = running, release
	return nil
}

func (n *NATS) launch(ctx context.Context) (*server.Server, error) {
	opts := &server.Options{}
	if n.configFile != "" {
		if err := opts.ProcessConfigFile(n.configFile); err != nil {
			return nil, err
		}
	}
	opts.Host, opts.Port, opts.NoSigs = loopback, n.port, true
	opts.JetStream, opts.StoreDir = true, n.base
	if opts.JetStreamMaxStore <= 0 {
		opts.JetStreamMaxStore = natsStoreLimit
	}
	s, err := server.NewServer(opts)
	if err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s.SetLogger(fatalLog(fail), false, false)
	s.Start()
	for !s.ReadyForConnections(probeEvery) {
		if ctx.Err() != nil {
			s.Shutdown()
			return nil, context.Cause(ctx)
		}
	}
	return s, nil
}

// URL returns the server's URL.
func (n *NATS) URL() string { return "nats://" + n.Addr() }

// Server returns the embedded server. Each Start makes a new one.
func (n *NATS) Server() *server.Server {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.server
}

// Stop shuts the server down and waits until it has. It does nothing to a
// server that is not running.
func (n *NATS) Stop() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.release == nil {
		return
	}
	n.server.Shutdown()
	n.server.WaitForShutdown()
	n.release()
	n.release = nil
}

// fatalLog catches the reason for a failed start, which the server only logs.
type fatalLog func(error)

func (f fatalLog) Fatalf(format string, args ...any) { f(fmt.Errorf(format, args...)) }
func (fatalLog) Errorf(string, ...any)               {}
func (fatalLog) Warnf(string, ...any)                {}
func (fatalLog) Noticef(string, ...any)              {}
func (fatalLog) Debugf(string, ...any)               {}
func (fatalLog) Tracef(string, ...any)               {}
