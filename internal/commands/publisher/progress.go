package publisher

import (
	"fmt"
	"sync"
	"time"

	"github.com/grantworker/grantworker/internal/commands/cli"
)

// showProgress keeps one line up to date on a terminal, until stop wipes it.
// A total of 0 is unknown.
func showProgress(env *cli.Env, label string, total int, done func() int64) (stop func()) {
	if !cli.IsTerminal(env.Stderr) {
		return func() {}
	}
	const wipe = "\x1b[K"
	var drawing sync.WaitGroup
	stopped := make(chan struct{})
	drawing.Go(func() {
		for tick := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-stopped:
				_, _ = fmt.Fprint(env.Stderr, wipe)
				return
			case <-tick:
			}
			n := done()
			line := label + " " + number(n)
			if total > 0 {
				line += fmt.Sprintf(" of %s (%d%%)", number(total), 100*n/int64(total))
			}
			// The cursor goes back, so that a note can write over the line.
			_, _ = fmt.Fprint(env.Stderr, line, wipe, "\r")
		}
	})
	return func() {
		close(stopped)
		drawing.Wait()
	}
}
