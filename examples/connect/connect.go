// Package connect opens the client that the Go examples use.
package connect

import (
	"cmp"
	"errors"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/grantworker/grantworker/client"
)

// Open returns a client, which all goroutines can share, and a function that closes it.
func Open() (*client.Client, func(), error) {
	if os.Getenv("GRANT_NATS_URL") == "" {
		return nil, nil, errors.New("set GRANT_NATS_URL, as `grantworker dev` prints it")
	}
	conn, err := nats.Connect(os.Getenv("GRANT_NATS_URL"), nats.MaxReconnects(-1),
		nats.CustomInboxPrefix(cmp.Or(os.Getenv("GRANT_NATS_INBOX_PREFIX"), "_INBOX")))
	if err != nil {
		return nil, nil, err
	}
	c, err := client.New(conn, client.Options{Namespace: client.Namespace(os.Getenv("GRANT_NAMESPACE"))})
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	return c, conn.Close, nil
}
