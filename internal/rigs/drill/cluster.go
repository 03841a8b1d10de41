package drill

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/drill/link"
	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
	"github.com/grantworker/grantworker/internal/rigs/servers"
)

const (
	eventStream  = "GRANTS"
	resultStream = "GRANT_RESULTS"
)

func consumerOf(lane string) string { return "grantworker-" + lane }

// nodeConfig has no_advertise, or the workers would learn the way round the proxies.
const nodeConfig = `server_name: %s
listen: %q
http: %q
jetstream { store_dir: %q, max_file_store: 1T }
cluster { name: drill, listen: %q, routes: [%s], no_advertise: true }
`

// cluster is three NATS nodes. The workers reach them through links, and the drill directly.
type cluster struct {
	nodes []*process
	links []*link.Link
	// direct and linked are lists of URLs.
	direct, linked []string

	conn *nats.Conn
	js   jetstream.JetStream
	// publishing is held alone to keep the drill's messages back.
	publishing sync.RWMutex
}

func freeAddrs(n int) (addrs []string, err error) {
	addrs = make([]string, n)
	for i := range addrs {
		if addrs[i], err = servers.FreeAddr(); err != nil {
			return nil, err
		}
	}
	return addrs, nil
}

func (r *rig) startCluster(ctx context.Context) error {
	const size = 3
	c := &r.nats
	addrs, err := freeAddrs(3 * size)
	if err != nil {
		return err
	}
	clients, monitors, routes := addrs[:size], addrs[size:2*size], addrs[2*size:]
	for i := range size {
		name := fmt.Sprintf("nats-%d", i+1)
		base := filepath.Join(r.data, name)
		config := fmt.Appendf(nil, nodeConfig, name, clients[i], monitors[i], base, routes[i], `"nats://`+strings.Join(routes, `", "nats://`)+`"`)
		if err := os.WriteFile(base+".conf", config, 0o600); err != nil {
			return err
		}
		l, err := r.openLink(clients[i])
		if err != nil {
			return err
		}
		c.nodes, c.links = append(c.nodes, r.newProcess(name, monitors[i], nil, r.natsServer, "-c", base+".conf")), append(c.links, l)
		c.direct, c.linked = append(c.direct, "nats://"+clients[i]), append(c.linked, "nats://"+l.Addr())
	}
	if err := c.start(ctx, c.nodes...); err != nil {
		return err
	}
	c.conn, err = nats.Connect(strings.Join(c.direct, ","), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond),
		nats.ReconnectJitter(0, 0), nats.RetryOnFailedConnect(true), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		return err
	}
	r.onClose(c.conn.Close)
	c.js, err = jetstream.New(c.conn)
	return err
}

func (c *cluster) start(ctx context.Context, nodes ...*process) error {
	for _, node := range nodes {
		if err := node.start(); err != nil {
			return err
		}
	}
	for _, node := range nodes {
		if err := node.await(ctx, "/healthz?js-server-only=true"); err != nil {
			return err
		}
	}
	return nil
}

// restart kills the nodes together, and returns once the cluster can do its work.
func (c *cluster) restart(ctx context.Context, down time.Duration, nodes ...*process) error {
	for _, node := range nodes {
		node.signal(syscall.SIGKILL)
	}
	for _, node := range nodes {
		if err := node.end(ctx, syscall.SIGKILL); err != nil {
			return err
		}
	}
	backoff.Sleep(ctx, down)
	if err := c.start(ctx, nodes...); err != nil {
		return err
	}
	return c.awaitLeaders(ctx)
}

// awaitLeaders waits until the stream and both consumers have a leader.
func (c *cluster) awaitLeaders(ctx context.Context) error {
	return await(ctx, "JetStream to elect its leaders", func(ctx context.Context) error {
		// A request that reaches a group with no leader is never answered.
		ctx, cancel := context.WithTimeout(ctx, tryTimeout/4)
		defer cancel()
		stream, err := c.js.Stream(ctx, eventStream)
		if err != nil {
			return err
		}
		if !led(stream.CachedInfo().Cluster) {
			return errors.New("the stream has no leader")
		}
		_, err = c.consumers(ctx)
		return err
	})
}

func led(group *jetstream.ClusterInfo) bool { return group != nil && group.Leader != "" }

// consumers returns what each lane's leader knows.
func (c *cluster) consumers(ctx context.Context) ([]*jetstream.ConsumerInfo, error) {
	var infos []*jetstream.ConsumerInfo
	for _, lane := range workload.Lanes {
		consumer, err := c.js.Consumer(ctx, eventStream, consumerOf(lane))
		if err != nil {
			return nil, fmt.Errorf("the %s consumer: %w", lane, err)
		}
		if !led(consumer.CachedInfo().Cluster) {
			return nil, fmt.Errorf("the %s consumer has no leader", lane)
		}
		infos = append(infos, consumer.CachedInfo())
	}
	return infos, nil
}

// awaitAcked waits until everything that the stream holds now has been acked.
func (c *cluster) awaitAcked(ctx context.Context) error {
	var last uint64
	return await(ctx, "the lanes to ack what they hold", func(ctx context.Context) error {
		if last == 0 {
			stream, err := c.js.Stream(ctx, eventStream)
			if err != nil {
				return err
			}
			last = stream.CachedInfo().State.LastSeq
		}
		infos, err := c.consumers(ctx)
		for _, info := range infos {
			if info.AckFloor.Stream < last && (info.NumPending > 0 || info.NumAckPending > 0) {
				return fmt.Errorf("%s has acked up to %d of %d, with %d messages waiting and %d delivered",
					info.Name, info.AckFloor.Stream, last, info.NumPending, info.NumAckPending)
			}
		}
		return err
	})
}
