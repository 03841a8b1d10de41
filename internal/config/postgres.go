package config

import (
	"errors"
	"io/fs"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/cache"
	"github.com/grantworker/grantworker/store/lock"
)

func (c *Config) preparePostgres(m *Mistakes) {
	if c.DatabaseURL == "" {
		return
	}
	var err error
	if c.postgres, err = pgxpool.ParseConfig(string(c.DatabaseURL)); err != nil {
		// The library's own words may quote a password that it failed to recognise.
		if file, ok := errors.AsType[*fs.PathError](err); ok {
			m.add(string(Postgres), file)
		} else {
			m.add(string(Postgres), errors.New("must be a URL such as postgres://user:password@host:5432/database?sslmode=verify-full, "+
				"with special characters percent-encoded"))
		}
		return
	}
	c.postgres.MaxConns = c.DatabasePoolSize
	if c.DatabasePassword != "" {
		c.postgres.ConnConfig.Password = string(c.DatabasePassword)
	}
}

// StoreOptions gives a store the configured limits and, unless rdb is nil, locks
// and a cache in Redis.
func (c *Config) StoreOptions(rdb redis.UniversalClient) store.Options {
	opts := store.Options{Timeout: c.DatabaseTimeout, Retries: c.DatabaseRetries}
	if rdb != nil {
		opts.Locker = lock.NewRedis(rdb, lock.RedisOptions{
			Namespace: c.RedisNamespace(), Lease: c.LockLease, Timeout: c.RedisTimeout, BestEffort: true,
		})
		opts.Cache = cache.New(rdb, cache.Options{Namespace: c.RedisNamespace(), TTL: c.CacheTTL, Timeout: c.RedisTimeout})
	}
	return opts
}

// OpenStore prepares the pool, without connecting. [Load] must have been told
// that Postgres is needed.
func (c *Config) OpenStore(opts store.Options) (*store.Store, error) {
	return store.Open(c.postgres, opts)
}
