package client

import (
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Domain names the JetStream that holds the streams, for a connection to a leaf
// node. The empty Domain is that of the connection's own server.
type Domain string

// Validate reports why the domain cannot be used.
func (d Domain) Validate() error {
	if strings.ContainsAny(string(d), ".*> \t\r\n") {
		return fmt.Errorf("the domain %q has a dot, a space or a wildcard; give only the name from the server's jetstream block", string(d))
	}
	return nil
}

// APIPrefix begins the subject of every request to the domain's JetStream.
func (d Domain) APIPrefix() string {
	if d == "" {
		return jetstream.DefaultAPIPrefix
	}
	return "$JS." + string(d) + ".API."
}

// JetStream returns a handle on the domain's JetStream, without a call to the server.
func (d Domain) JetStream(conn *nats.Conn, opts ...jetstream.JetStreamOpt) (jetstream.JetStream, error) {
	return jetstream.NewWithAPIPrefix(conn, d.APIPrefix(), opts...)
}
