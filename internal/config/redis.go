package config

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/redis/go-redis/v9"
)

// Redis is optional and its callers fall back at once, so every client is built
// to fail fast: one try, within the caller's deadline.
func (c *Config) prepareRedis(m *Mistakes) {
	if c.RedisURL == "" {
		return
	}
	files := loadTLS(m, "GRANT_REDIS", c.RedisCA, c.RedisCert, c.RedisKey)
	secure := func(fromURL *tls.Config) {
		if files == nil {
			return
		}
		m.require("GRANT_REDIS_URL", fromURL != nil, "must begin with rediss:// when certificates are given")
		if fromURL != nil {
			fromURL.RootCAs, fromURL.Certificates = files.RootCAs, files.Certificates
		}
	}
	var err error
	switch address := string(c.RedisURL); c.RedisMode {
	case "single":
		var o *redis.Options
		if o, err = redis.ParseURL(address); err == nil {
			secure(o.TLSConfig)
			o.PoolSize, o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled = c.RedisPoolSize, -1, 1, true
			c.newRedis = func() redis.UniversalClient { return redis.NewClient(o) }
		}
	case "sentinel":
		var o *redis.FailoverOptions
		if o, err = redis.ParseFailoverURL(address); err == nil {
			secure(o.TLSConfig)
			m.require("GRANT_REDIS_URL", o.MasterName != "", "needs ?master_name=… for Sentinel")
			// The library gives the URL's user only to the sentinels.
			if o.Username == "" && o.Password == "" {
				o.Username, o.Password = o.SentinelUsername, o.SentinelPassword
			}
			o.Dialer = nodeDialer(o.TLSConfig, o.DialTimeout)
			o.PoolSize, o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled = c.RedisPoolSize, -1, 1, true
			c.newRedis = func() redis.UniversalClient { return redis.NewFailoverClient(o) }
		}
	case "cluster":
		var o *redis.ClusterOptions
		if o, err = redis.ParseClusterURL(address); err == nil {
			secure(o.TLSConfig)
			o.Dialer = nodeDialer(o.TLSConfig, o.DialTimeout)
			o.PoolSize, o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled = c.RedisPoolSize, -1, 1, true
			c.newRedis = func() redis.UniversalClient { return redis.NewClusterClient(o) }
		}
	default:
		m.add("GRANT_REDIS_MODE", errors.New("must be single, sentinel or cluster"))
	}
	// The library's own words would quote the password.
	m.require("GRANT_REDIS_URL", err == nil,
		"must be a URL such as redis://user:password@host:6379/0 or rediss://host:6379, with special characters percent-encoded")
}

// nodeDialer reaches the nodes of a Sentinel group or a Cluster over TLS, or is nil where
// the library's own dialer will do. That one accepts only a certificate for the URL's host,
// which shuts out nodes that have their own. Such a certificate still counts here, since
// nodes that share one often announce bare addresses.
func nodeDialer(fromURL *tls.Config, timeout time.Duration) func(ctx context.Context, network, addr string) (net.Conn, error) {
	if fromURL == nil || fromURL.InsecureSkipVerify {
		return nil
	}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		host, _, err := net.SplitHostPort(addr)
		if err != nil {
			return nil, err
		}
		node := &redis.Options{TLSConfig: forEitherHost(fromURL, host), DialTimeout: cmp.Or(timeout, 5*time.Second)}
		return redis.NewDialer(node)(ctx, network, addr)
	}
}

// Redis returns a client, which has not connected yet, or nil if no Redis is set.
func (c *Config) Redis() redis.UniversalClient {
	if c.newRedis == nil {
		return nil
	}
	return c.newRedis()
}

// RedisNamespace is what all Redis keys are filed under.
func (c *Config) RedisNamespace() string {
	if c.Namespace == "" {
		return "grantworker"
	}
	return "grantworker." + string(c.Namespace)
}
