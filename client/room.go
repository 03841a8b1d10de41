package client

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/wire"
)

const (
	bulkPercent = 80
	// What the stream stores beside a message's data, generously.
	messageOverhead = 256
	// Others fill the stream too, so a sender looks again after this much.
	allowanceBytes = 16 << 20
	allowanceLife  = time.Second
	// trimPatience gives the workers time to make room, which a fast sender can outrun.
	trimPatience = 2 * time.Second
)

// allowance is what a bulk sender may send before it looks at the stream again.
type allowance struct {
	bytes, messages int64
	expires         time.Time
}

// reserve takes room for one message from the bulk lane's share of the stream.
func (s *Sender) reserve(ctx context.Context, size int) error {
	need := int64(size) + messageOverhead
	if s.room.bytes < need || s.room.messages < 1 || time.Now().After(s.room.expires) {
		// The stream's figures leave out what is still on its way.
		if err := s.drain(ctx); err != nil {
			return err
		}
		var err error
		if s.room, err = s.client.bulkRoom(ctx, need, time.Now().Add(trimPatience)); err != nil {
			return err
		}
	}
	s.room.bytes -= need
	s.room.messages--
	return nil
}

func (c *Client) bulkRoom(ctx context.Context, need int64, giveUp time.Time) (allowance, error) {
	name := c.namespace.Stream()
	var info *jetstream.StreamInfo
	err := c.retry(ctx, c.domain.APIPrefix()+"STREAM.INFO."+name, c.conn.LastError(), func(ctx context.Context) error {
		stream, err := c.js.Stream(ctx, name)
		if err == nil {
			info = stream.CachedInfo()
		}
		return err
	})
	if err != nil {
		return allowance{}, fmt.Errorf("check the room for bulk work: %w", err)
	}
	bytes, messages := bulkShare(info.Config.MaxBytes, info.State.Bytes), bulkShare(info.Config.MaxMsgs, info.State.Msgs)
	if bytes < need || messages < 1 {
		if wire.Owned(info.Config) && time.Now().Before(giveUp) && backoff.Sleep(ctx, 50*time.Millisecond) {
			return c.bulkRoom(ctx, need, giveUp)
		}
		return allowance{}, fmt.Errorf("%w: it stops at %d%% of the limit of stream %s, which holds %d bytes in %d messages, so that live events always fit; "+
			"see `grantworker status`, or raise the limit, and send again", ErrBulkLimit, bulkPercent, name, info.State.Bytes, info.State.Msgs)
	}
	// Taking a part at a time keeps several senders from overshooting together.
	return allowance{min(bytes/32, allowanceBytes), messages / 32, time.Now().Add(allowanceLife)}, nil
}

// bulkShare is what bulk work may still use of a limit, which may be unset.
func bulkShare(limit int64, used uint64) int64 {
	if limit <= 0 {
		return 1 << 60
	}
	return int64(float64(limit)*bulkPercent/100) - int64(used)
}
