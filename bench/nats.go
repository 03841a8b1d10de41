package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/internal/rigs/servers"
)

const natsCommand = "serve-nats"

// clusterConfig is deploy/nats/server.conf without its TLS and its users.
const clusterConfig = `jetstream { sync_interval: always }
cluster { name: bench, listen: %q, routes: ["nats://%s"] }
`

// startNATS gives the run a new server on its default settings, or a cluster of several.
func (r *rig) startNATS(ctx context.Context, size int) (err error) {
	for _, earlier := range r.nats {
		earlier.stop()
	}
	r.nats = make([]*process, size)
	routes, port := make([]string, size), 0
	for i := range routes {
		if routes[i], err = servers.FreeAddr(); err != nil {
			return err
		}
	}
	for i := range r.nats {
		dir, err := os.MkdirTemp(r.scratch, "nats-")
		if err != nil {
			return err
		}
		config := fmt.Appendf(nil, "server_name: nats-%d\n", i)
		if size > 1 {
			config = fmt.Appendf(config, clusterConfig, routes[i], strings.Join(routes, `", "nats://`))
		}
		if err := os.WriteFile(configIn(dir), config, 0o600); err != nil {
			return err
		}
		if port, err = servers.FreePort(); err != nil {
			return err
		}
		if r.nats[i], err = r.serve(nil, r.self, natsCommand, dir, strconv.Itoa(port)); err != nil {
			return err
		}
	}
	return r.connect(ctx, port)
}

// connect returns once every server can take its copy of a stream.
func (r *rig) connect(ctx context.Context, port int) (err error) {
	conn, err := nats.Connect(fmt.Sprint("nats://127.0.0.1:", port), nats.RetryOnFailedConnect(true), nats.ReconnectWait(pollEvery), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	r.onClose(conn.Close)
	if r.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute)); err != nil {
		return err
	}
	if err := poll(ctx, pollEvery, func() (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Second) // A cluster without a leader does not answer.
		defer cancel()
		_, err := r.js.CreateStream(ctx, jetstream.StreamConfig{Name: "READY", Replicas: len(r.nats)})
		return err == nil, nil
	}); err != nil {
		return err
	}
	return r.js.DeleteStream(ctx, "READY")
}

func configIn(dir string) string { return filepath.Join(dir, "nats.conf") }

// serveNATS is this program's other job: NATS runs apart, so that its CPU time
// can be told from the harness's.
func serveNATS(ctx context.Context, dir, portText string) error {
	port, err := strconv.Atoi(portText)
	if err != nil {
		return err
	}
	server, err := servers.StartNATS(ctx, servers.NATSOptions{Dir: dir, Port: port, ConfigFile: configIn(dir)})
	if err != nil {
		return err
	}
	<-ctx.Done()
	server.Stop()
	return nil
}
