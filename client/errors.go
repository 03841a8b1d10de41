package client

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Errors to match with [errors.Is]. After any of them it is safe to publish the
// same events again, since the worker grants each only once.
var (
	// ErrInvalid means that an event is malformed. It wraps a
	// [grants.FieldError], and nothing of the call was sent.
	ErrInvalid = errors.New("invalid event")
	// ErrNoStream means that no stream captures the subject.
	ErrNoStream = errors.New("no stream")
	// ErrStreamFull means that the stream, or the server's storage, is full.
	ErrStreamFull = errors.New("stream full")
	// ErrBulkLimit means that bulk work stopped, to leave the last fifth of
	// the stream to live events.
	ErrBulkLimit = errors.New("no room for bulk work")
	// ErrPermission means that the NATS user may not use a subject.
	ErrPermission = errors.New("permission denied")
	// ErrTooLarge means that a message is over the server's or the stream's limit.
	ErrTooLarge = errors.New("message too large")
	// ErrUnconfirmed means that NATS gave no answer in time. The stream may or
	// may not hold the events.
	ErrUnconfirmed = errors.New("not confirmed")
)

// The server's codes that nats.go has no names for.
const (
	codeAccountResources jetstream.ErrorCode = 10002
	codeServerResources  jetstream.ErrorCode = 10023
	codeMessageTooLarge  jetstream.ErrorCode = 10054
	codeStoreFailed      jetstream.ErrorCode = 10077
	codeIDInProcess      jetstream.ErrorCode = 10158
)

// permanentError explains a failure that another attempt would not cure, and returns nil
// for one that it might.
func (c *Client) permanentError(err error) error {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return c.permanentAPIError(api)
	}
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return fmt.Errorf("%w: the server's max_payload is %d bytes; send less in one message", ErrTooLarge, c.conn.MaxPayload())
	case errors.Is(err, ErrPermission), errors.Is(err, nats.ErrConnectionClosed), errors.Is(err, nats.ErrConnectionDraining),
		errors.Is(err, nats.ErrBadHeaderMsg), errors.Is(err, jetstream.ErrInvalidJSAck):
		return err
	}
	return nil
}

func (c *Client) permanentAPIError(api *jetstream.APIError) error {
	switch {
	case api.ErrorCode == jetstream.JSErrCodeStreamNotFound:
		return c.noStream()
	case api.ErrorCode == codeMessageTooLarge:
		return fmt.Errorf("%w for the max_msg_size of stream %s; raise that, or send less in one message", ErrTooLarge, c.namespace.Stream())
	case api.ErrorCode == codeAccountResources, api.ErrorCode == codeServerResources,
		api.ErrorCode == codeStoreFailed && strings.Contains(api.Description, "exceeded"):
		return fmt.Errorf("%w: %s takes no more (%s); check that workers are running, or raise the limit, and send again",
			ErrStreamFull, c.namespace.Stream(), api.Description)
	case api.Code >= 500, api.Code == 429, api.ErrorCode == codeIDInProcess:
		return nil
	}
	return api
}

func (c *Client) noStream() error {
	return fmt.Errorf("%w: NATS has no %s, or it has no leader; start a worker first (grantworker run), and check that it has the same namespace",
		ErrNoStream, c.namespace.Stream())
}

func (c *Client) unconfirmed(cause error) error {
	return fmt.Errorf("%w by NATS (the connection is %s); it is safe to send again: %w",
		ErrUnconfirmed, strings.ToLower(c.conn.Status().String()), cause)
}

func noResponders(err error) bool {
	return errors.Is(err, jetstream.ErrNoStreamResponse) || errors.Is(err, nats.ErrNoResponders)
}
