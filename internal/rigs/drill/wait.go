package drill

import (
	"context"
	"fmt"
	"time"

	"github.com/grantworker/grantworker/internal/backoff"
)

const (
	// patience bounds every wait. It is far above any target, since on a loaded
	// machine one wait may have to outlast several faults in a row.
	patience = 5 * time.Minute
	// tryTimeout bounds one request to a server that may be gone.
	tryTimeout = 2 * time.Second
	pollEvery  = 40 * time.Millisecond
)

// await tries until try returns nil.
func await(ctx context.Context, what string, try func(context.Context) error) error {
	for began := time.Now(); ; {
		bounded, cancel := context.WithTimeout(ctx, tryTimeout)
		err := try(bounded)
		cancel()
		switch {
		case err == nil:
			return nil
		case !backoff.Sleep(ctx, pollEvery):
			return context.Cause(ctx)
		case time.Since(began) > patience:
			return fmt.Errorf("waited %s for %s: %w", patience, what, err)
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
