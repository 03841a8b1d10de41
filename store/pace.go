package store

import (
	"sync"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// maxLines bounds the lines that one transaction reads or writes, and so its memory.
// Only a lone event or request may have more.
const maxLines = 12_000

// pace is how many lines the database gets through in one transaction's time.
type pace struct {
	mu sync.Mutex
	// cut is how far below maxLines that is.
	cut int
}

func (p *pace) lines() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maxLines - p.cut
}

// tooSlow records that so many lines ran out of time.
func (p *pace) tooSlow(lines int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = max(p.cut, maxLines-max(lines/4, 1))
}

// finished raises the pace if twice the lines would have been in time too. So a
// small batch that succeeds says nothing about large ones.
func (p *pace) finished(lines int, took, timeout time.Duration) {
	if took < timeout/3 {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.cut = min(p.cut, max(maxLines-2*lines, 0))
	}
}

// mostLines is the most backpack rows that an event can give, and at least 1.
func mostLines(rules *catalog.Rules, e *grants.Event) (lines int) {
	for _, line := range rules.Offered(e) {
		if item := rules.Item(line.ItemID); item != nil {
			lines += max(len(item.Contains), 1)
		}
	}
	return max(lines, 1)
}
