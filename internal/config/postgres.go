package config

import (
	"errors"
	"io/fs"

	"github.com/jackc/pgx/v5"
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
	m.add(string(Postgres), checkQueryMode(c.postgres.ConnConfig))
	c.postgres.MaxConns = c.DatabasePoolSize
	if c.DatabasePassword != "" {
		c.postgres.ConnConfig.Password = string(c.DatabasePassword)
	}
}

// checkQueryMode refuses what pgx accepts in a URL, but would fail every batch.
func checkQueryMode(conn *pgx.ConnConfig) error {
	var problem string
	switch mode := conn.DefaultQueryExecMode; {
	case mode == pgx.QueryExecModeSimpleProtocol:
		problem = "default_query_exec_mode=simple_protocol cannot carry a batch's arrays"
	case mode == pgx.QueryExecModeCacheStatement && conn.StatementCacheCapacity <= 0:
		problem = "prepared statements need a statement_cache_capacity above 0"
	case mode == pgx.QueryExecModeCacheDescribe && conn.DescriptionCacheCapacity <= 0:
		problem = "cache_describe needs a description_cache_capacity above 0"
	default:
		return nil
	}
	return errors.New(problem + "; remove that option, and behind a pooler that lacks prepared statements use default_query_exec_mode=cache_describe")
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
