// Package config reads the GRANT_ settings, and connects to the servers they name.
package config

import (
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/grantworker/grantworker/client"
)

// Config holds every setting. docs/configuration.md describes them, and a test
// keeps the two in step.
type Config struct {
	DatabaseURL      Secret        `env:"GRANT_DATABASE_URL"`
	DatabasePassword Secret        `env:"GRANT_DATABASE_PASSWORD"`
	DatabasePoolSize int32         `env:"GRANT_DATABASE_POOL_SIZE, default=16"`
	DatabaseTimeout  time.Duration `env:"GRANT_DATABASE_TIMEOUT, default=3s"`
	DatabaseRetries  int           `env:"GRANT_DATABASE_RETRIES, default=2"`
	Migrate          bool          `env:"GRANT_MIGRATE, default=true"`

	NATSURL     Secret        `env:"GRANT_NATS_URL"`
	NATSCreds   string        `env:"GRANT_NATS_CREDS"`
	NATSNKey    string        `env:"GRANT_NATS_NKEY"`
	NATSCA      string        `env:"GRANT_NATS_CA"`
	NATSCert    string        `env:"GRANT_NATS_CERT"`
	NATSKey     string        `env:"GRANT_NATS_KEY"`
	NATSInbox   string        `env:"GRANT_NATS_INBOX_PREFIX, default=_INBOX"`
	NATSDomain  client.Domain `env:"GRANT_NATS_DOMAIN"`
	NATSTimeout time.Duration `env:"GRANT_NATS_TIMEOUT, default=3s"`

	RedisURL      Secret        `env:"GRANT_REDIS_URL"`
	RedisMode     string        `env:"GRANT_REDIS_MODE, default=single"`
	RedisCA       string        `env:"GRANT_REDIS_CA"`
	RedisCert     string        `env:"GRANT_REDIS_CERT"`
	RedisKey      string        `env:"GRANT_REDIS_KEY"`
	RedisPoolSize int           `env:"GRANT_REDIS_POOL_SIZE, default=32"`
	RedisTimeout  time.Duration `env:"GRANT_REDIS_TIMEOUT, default=250ms"`
	LockLease     time.Duration `env:"GRANT_LOCK_LEASE, default=5s"`
	CacheTTL      time.Duration `env:"GRANT_CACHE_TTL, default=30s"`

	Namespace       client.Namespace `env:"GRANT_NAMESPACE"`
	StreamReplicas  int              `env:"GRANT_STREAM_REPLICAS, default=0"`
	StreamMaxBytes  Bytes            `env:"GRANT_STREAM_MAX_BYTES, default=4GiB"`
	ReplayWindow    time.Duration    `env:"GRANT_REPLAY_WINDOW, default=168h"`
	ResultsMaxBytes Bytes            `env:"GRANT_RESULTS_MAX_BYTES, default=0"`
	ResultsMaxAge   time.Duration    `env:"GRANT_RESULTS_MAX_AGE, default=168h"`
	AckWait         time.Duration    `env:"GRANT_ACK_WAIT, default=7s"`
	MaxAckPending   int              `env:"GRANT_MAX_ACK_PENDING, default=250000"`

	BatchSize    int           `env:"GRANT_BATCH_SIZE, default=4000"`
	LiveBatches  int           `env:"GRANT_LIVE_BATCHES, default=3"`
	BulkBatches  int           `env:"GRANT_BULK_BATCHES, default=3"`
	BulkRate     int           `env:"GRANT_BULK_RATE, default=0"`
	RetryBackoff time.Duration `env:"GRANT_RETRY_BACKOFF, default=500ms"`
	DrainTimeout time.Duration `env:"GRANT_DRAIN_TIMEOUT, default=20s"`

	HTTPAddr    string     `env:"GRANT_HTTP_ADDR, default=:8080"`
	MonitorAddr string     `env:"GRANT_MONITOR_ADDR"`
	APITokens   Tokens     `env:"GRANT_API_TOKENS"`
	APIRate     int        `env:"GRANT_API_RATE, default=50000"`
	Pprof       bool       `env:"GRANT_PPROF, default=false"`
	LogLevel    slog.Level `env:"GRANT_LOG_LEVEL, default=info"`
	LogFormat   string     `env:"GRANT_LOG_FORMAT, default=json"`

	// What validation made of the settings above.
	postgres *pgxpool.Config
	natsTLS  *tls.Config
	newRedis func() redis.UniversalClient
}

// Secret is a setting that may hold a password, and so never prints.
type Secret string

func (Secret) String() string { return "[hidden]" }

// MarshalText keeps the secret out of JSON logs.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
