package publisher

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/wire"
)

// copier packs a replay. It makes the messages itself, because each needs
// headers that match its events.
type copier struct {
	courier *courier
	// limit bounds a message's data and headers together.
	limit int
	held  []rawEvent
	bytes int
	data  []byte
}

func (c *copier) add(ctx context.Context, raw rawEvent) error {
	const heldEvents, heldBytes = 5 * grants.MaxMessageEvents, 2 << 20
	c.held, c.bytes = append(c.held, raw), c.bytes+len(raw.json)
	if len(c.held) < heldEvents && c.bytes < heldBytes {
		return nil
	}
	return c.sendHeld(ctx)
}

func (c *copier) flush(ctx context.Context) error {
	if err := c.sendHeld(ctx); err != nil {
		return err
	}
	return c.courier.flush(ctx)
}

// sendHeld sends what is held, type by type, ending with refunds and then reversals.
func (c *copier) sendHeld(ctx context.Context) error {
	slices.SortStableFunc(c.held, func(a, b rawEvent) int {
		return cmp.Or(wire.Rank(a.typ)-wire.Rank(b.typ), strings.Compare(a.typ, b.typ))
	})
	for rest := c.held; len(rest) > 0; {
		n := c.fill(rest)
		if err := c.courier.send(ctx, rest[:n], c.data); err != nil {
			return err
		}
		rest = rest[n:]
	}
	c.held, c.bytes = c.held[:0], 0
	return nil
}

// fill puts as many of the first events in c.data as can share a message.
func (c *copier) fill(raws []rawEvent) (n int) {
	const headerBytes = 26 + 17 // for an origin and a time
	first := raws[0]
	c.data = append(c.data[:0], first.json...)
	for n = 1; n < min(len(raws), grants.MaxMessageEvents) && !first.alone; n++ {
		raw := raws[n]
		if raw.alone || raw.typ != first.typ || raw.origin.stream != first.origin.stream || len(c.data)+len(raw.json)+n*headerBytes > c.limit {
			break
		}
		c.data = append(append(c.data, '\n'), raw.json...)
	}
	return n
}
