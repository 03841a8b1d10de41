package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/grantworker/grantworker/internal/backoff"
)

const (
	attemptTimeout = 5 * time.Second
	// streamSearchTime is how long to look for a stream that this client has never heard from.
	streamSearchTime     = 2 * time.Second
	permissionCheckEvery = 100 * time.Millisecond
)

// retry repeats a request on subject until it succeeds, fails for good or runs
// out of time. earlierErr is the connection's last error from before the request, which is not about it.
func (c *Client) retry(ctx context.Context, subject string, earlierErr error, request func(context.Context) error) error {
	start := time.Now()
	for delays := backoff.New(25*time.Millisecond, time.Second); ; {
		pause := delays.NextBackOff()
		err := c.attempt(ctx, subject, earlierErr, min(attemptTimeout, max(c.timeout-time.Since(start), pause)), request)
		if err == nil {
			c.streamSeen.Store(true)
			return nil
		}
		if permanent := c.permanentError(err); permanent != nil {
			return permanent
		}
		elapsed := time.Since(start)
		over := elapsed >= c.timeout || noResponders(err) && elapsed >= streamSearchTime && !c.streamSeen.Load()
		if !over && backoff.Sleep(ctx, pause) {
			continue
		}
		if noResponders(err) {
			return errors.Join(c.noStream(), ctx.Err())
		}
		return c.unconfirmed(cmp.Or(ctx.Err(), err))
	}
}

// attempt makes one request. The server reports a denial to the connection and
// leaves the request unanswered, so attempt watches for one while it waits.
func (c *Client) attempt(ctx context.Context, subject string, earlierErr error, timeout time.Duration, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	watch := time.AfterFunc(permissionCheckEvery, func() {
		for c.permissionError(subject, earlierErr) == nil && backoff.Sleep(ctx, permissionCheckEvery) {
		}
		cancel()
	})
	defer watch.Stop()
	err := request(ctx)
	if err != nil {
		return cmp.Or(c.permissionError(subject, earlierErr), err)
	}
	return nil
}

// permissionError returns [ErrPermission] if the connection's last error says that this request was denied.
func (c *Client) permissionError(subject string, earlierErr error) error {
	last := c.conn.LastError()
	if !errors.Is(last, nats.ErrPermissionViolation) {
		return nil
	}
	// A subscription is denied only once, so an earlier error still counts.
	if inbox := cmp.Or(c.conn.Opts.InboxPrefix, "_INBOX") + "."; strings.Contains(last.Error(), `Subscription to "`+inbox) {
		return fmt.Errorf("%w: this NATS user may not subscribe to %s>, where confirmations arrive; allow that", ErrPermission, inbox)
	}
	// A server drops its own domain from a subject before it checks the permission.
	for _, subject := range []string{subject, strings.Replace(subject, c.domain.APIPrefix(), Domain("").APIPrefix(), 1)} {
		if !errors.Is(last, earlierErr) && strings.Contains(last.Error(), `Publish to "`+subject+`"`) {
			return fmt.Errorf("%w: this NATS user may not publish to %s; allow that, or use another user", ErrPermission, subject)
		}
	}
	return nil
}
