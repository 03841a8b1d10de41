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
	held  []item
	bytes int
	data  []byte
}

func (c *copier) add(ctx context.Context, it item) error {
	const heldEvents, heldBytes = 5 * grants.MaxMessageEvents, 2 << 20
	c.held, c.bytes = append(c.held, it), c.bytes+len(it.json)
	if len(c.held) < heldEvents && c.bytes < heldBytes {
		return nil
	}
	return c.release(ctx)
}

func (c *copier) flush(ctx context.Context) error {
	if err := c.release(ctx); err != nil {
		return err
	}
	return c.courier.flush(ctx)
}

// release sends what is held, type by type, ending with refunds and then reversals.
func (c *copier) release(ctx context.Context) error {
	slices.SortStableFunc(c.held, func(a, b item) int { return cmp.Or(wire.Rank(a.typ)-wire.Rank(b.typ), strings.Compare(a.typ, b.typ)) })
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

// fill puts as many of the first items in c.data as can share a message.
func (c *copier) fill(items []item) (n int) {
	const headerBytes = 26 + 17 // for an origin and a time
	first := items[0]
	c.data = append(c.data[:0], first.json...)
	for n = 1; n < min(len(items), grants.MaxMessageEvents) && !first.alone; n++ {
		it := items[n]
		if it.alone || it.typ != first.typ || it.origin.stream != first.origin.stream || len(c.data)+len(it.json)+n*headerBytes > c.limit {
			break
		}
		c.data = append(append(c.data, '\n'), it.json...)
	}
	return n
}
