package worker

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/internal/backoff"
)

// redisUser is a locker, a cache or a limiter. Each has its own commands, and on a
// Cluster its own node, so each can fail alone.
type redisUser interface{ Problem() error }

func (w *Worker) redisProblem() error {
	for _, user := range w.redisUsers {
		if err := user.Problem(); err != nil {
			return err
		}
	}
	return nil
}

// watchRedis logs when Redis goes, and why, and when it returns.
func (w *Worker) watchRedis(ctx context.Context) {
	for was := false; ; {
		err := w.redisProblem()
		if err != nil && !was {
			w.log.Warn("degraded: Redis is away; grants go on, with locks and limits local to this replica and no cache", "error", err)
		} else if err == nil && was {
			w.log.Info("working again", "server", "redis")
		}
		if was = err != nil; !backoff.Sleep(ctx, time.Second) {
			return
		}
	}
}
