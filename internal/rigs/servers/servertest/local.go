package servertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/grantworker/grantworker/internal/rigs/servers"
)

const folderPrefix = "grantworker-servers-"

// local runs the installed Postgres and Redis, and NATS within the test.
type local struct{}

type server interface {
	URL() string
	Stop()
}

func (local) postgres(ctx context.Context) (string, func(), error) {
	return inTempDir(func(dir string) (server, error) {
		return servers.StartPostgres(ctx, servers.PostgresOptions{Dir: dir, Settings: postgresSettings})
	})
}

func (local) redis(ctx context.Context) (string, func(), error) {
	return inTempDir(func(dir string) (server, error) {
		return servers.StartRedis(ctx, servers.RedisOptions{Dir: dir, Args: []string{"--save", ""}})
	})
}

func (local) nats(ctx context.Context) (string, func(), error) {
	return inTempDir(func(dir string) (server, error) {
		return servers.StartNATS(ctx, servers.NATSOptions{Dir: dir})
	})
}

func inTempDir(start func(dir string) (server, error)) (string, func(), error) {
	removeAbandoned()
	dir, err := os.MkdirTemp("", fmt.Sprintf("%s%d-", folderPrefix, os.Getpid()))
	if err != nil {
		return "", nil, err
	}
	s, err := start(dir)
	if err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(dir))
	}
	return s.URL(), func() {
		s.Stop()
		_ = os.RemoveAll(dir)
	}, nil
}

// removeAbandoned deletes the data of test binaries that panicked or were
// killed. The age spares a live owner whose pid cannot be seen from here.
var removeAbandoned = sync.OnceFunc(func() {
	dirs, _ := filepath.Glob(filepath.Join(os.TempDir(), folderPrefix+"*"))
	for _, dir := range dirs {
		var pid int
		if _, err := fmt.Sscanf(filepath.Base(dir), folderPrefix+"%d-", &pid); err != nil {
			continue
		}
		info, err := os.Lstat(dir)
		if err == nil && time.Since(info.ModTime()) > 15*time.Minute && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			_ = os.RemoveAll(dir)
		}
	}
})
