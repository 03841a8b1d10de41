package drill

import (
	"context"
	"fmt"
	"time"

	"github.com/grantworker/grantworker/internal/backoff"
)

const (
	// patience bounds a wait. It is far above any target, for a loaded machine.
	patience = 2 * time.Minute
	// longPatience is for work that may have to get through several slow faults in a row.
	longPatience = 5 * time.Minute
	// tryTimeout bounds one request to a server that may be gone.
	tryTimeout = 2 * time.Second
	pollEvery  = 40 * time.Millisecond
)

// await tries until try returns nil.
func await(ctx context.Context, what string, try func(context.Context) error) error {
	return awaitFor(ctx, patience, what, try)
}

func awaitFor(ctx context.Context, limit time.Duration, what string, try func(context.Context) error) error {
	for began := time.Now(); ; {
		bounded, cancel := context.WithTimeout(ctx, tryTimeout)
		err := try(bounded)
		cancel()
		switch {
		case err == nil:
			return nil
		case !backoff.Sleep(ctx, pollEvery):
			return context.Cause(ctx)
		case time.Since(began) > limit:
			return fmt.Errorf("waited %s for %s: %w", limit, what, err)
		}
	}
}

// inTurn runs the steps until one fails.
func inTurn(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
