package config

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

func (c *Config) prepareNATS(m *Mistakes) {
	if c.NATSURL == "" {
		return
	}
	_, err := c.natsServers()
	m.add(string(NATS), err)
	c.natsTLS = loadTLS(m, "GRANT_NATS", c.NATSCA, c.NATSCert, c.NATSKey)
	if c.NATSCreds != "" {
		_, err := os.ReadFile(c.NATSCreds)
		m.add("GRANT_NATS_CREDS", err)
	}
	if c.NATSNKey != "" {
		_, err := nats.NkeyOptionFromSeed(c.NATSNKey)
		m.add("GRANT_NATS_NKEY", err)
		m.require("GRANT_NATS_NKEY", c.NATSCreds == "", "cannot be used together with GRANT_NATS_CREDS")
	}
	m.add("GRANT_NATS_INBOX_PREFIX", nats.CustomInboxPrefix(c.NATSInbox)(new(nats.Options)))
}

func (c *Config) natsServers() ([]string, error) {
	var servers []string
	for server := range strings.SplitSeq(string(c.NATSURL), ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Host == "" || len(u.Path) > 1 || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return nil, errors.New("must be one or more URLs such as nats://user:password@host:4222 or tls://host:4222, " +
				"separated by commas, with special characters percent-encoded")
		}
		servers = append(servers, u.Scheme+"://"+u.Host)
	}
	return servers, nil
}

// NATSServer names the NATS servers, without credentials.
func (c *Config) NATSServer() string {
	servers, _ := c.natsServers() // Load has checked them
	return strings.Join(servers, ",")
}

// ConnectNATS connects, and from then on reconnects for ever. [Load] must have
// been told that NATS is needed.
func (c *Config) ConnectNATS(name string, extra ...nats.Option) (*nats.Conn, error) {
	opts := []nats.Option{
		nats.Name(name),
		nats.Timeout(c.NATSTimeout),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		// So that a server that has gone silent is left within seconds.
		nats.PingInterval(c.NATSTimeout / 2),
		nats.MaxPingsOutstanding(3),
		nats.FlusherTimeout(c.NATSTimeout),
		nats.CustomInboxPrefix(c.NATSInbox),
	}
	if c.natsTLS != nil {
		opts = append(opts, nats.Secure(c.natsTLS))
	}
	if c.NATSCreds != "" {
		opts = append(opts, nats.UserCredentials(c.NATSCreds))
	}
	if c.NATSNKey != "" {
		nkey, err := nats.NkeyOptionFromSeed(c.NATSNKey)
		if err != nil {
			return nil, err
		}
		opts = append(opts, nkey)
	}
	conn, err := nats.Connect(string(c.NATSURL), append(opts, extra...)...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS at %s: %w", c.NATSServer(), err)
	}
	return conn, nil
}
