package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/sethvargo/go-envconfig"
)

// Need is a server that a command cannot do without.
type Need string

// The servers that may be needed. No command guesses their addresses.
const (
	Postgres Need = "GRANT_DATABASE_URL"
	NATS     Need = "GRANT_NATS_URL"
)

// Mistakes lists all that is wrong with the settings.
type Mistakes []string

func (m Mistakes) Error() string {
	return "the settings are not usable:\n  " + strings.Join(m, "\n  ")
}

func (m *Mistakes) add(name string, err error) {
	if err != nil {
		*m = append(*m, name+": "+err.Error())
	}
}

func (m *Mistakes) require(name string, ok bool, rule string) {
	if !ok {
		m.add(name, errors.New(rule))
	}
}

// Names lists every setting's variable.
func Names() []string {
	var names []string
	for field := range reflect.TypeFor[Config]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("env"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// Unknown returns the GRANT_ variables in environ that are no settings, and so
// may be misspelt.
func Unknown(environ []string) (unknown []string) {
	known := Names()
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "GRANT_") && !strings.HasPrefix(name, "GRANT_TEST_") && !slices.Contains(known, name) {
			unknown = append(unknown, name)
		}
	}
	return unknown
}

// Load reads the settings through getenv. An empty variable counts as unset.
// The error is [Mistakes].
func Load(ctx context.Context, getenv func(string) string, needs ...Need) (*Config, error) {
	// envconfig stops at the first mistake, so each variable is tried alone.
	var mistakes Mistakes
	sound := map[string]string{}
	for _, name := range Names() {
		value := strings.TrimSpace(getenv(name))
		if value == "" {
			mistakes.require(name, !slices.Contains(needs, Need(name)), "not set, and this command needs it")
		} else if _, err := process(ctx, map[string]string{name: value}); err != nil {
			mistakes.add(name, reword(name, value, err))
		} else {
			sound[name] = value
		}
	}
	c, err := process(ctx, sound)
	if err != nil {
		return nil, err
	}
	c.checkRanges(&mistakes)
	c.preparePostgres(&mistakes)
	c.prepareNATS(&mistakes)
	c.prepareRedis(&mistakes)
	if len(mistakes) > 0 {
		return nil, mistakes
	}
	return c, nil
}

func process(ctx context.Context, values map[string]string) (*Config, error) {
	c := new(Config)
	return c, envconfig.ProcessWith(ctx, &envconfig.Config{Target: c, Lookuper: envconfig.MapLookuper(values)})
}

// reword says what a value must look like, where envconfig names a Go field and
// repeats a parser's complaint. It quotes no value that could be a secret.
func reword(name, value string, err error) error {
	cause := cmp.Or(errors.Unwrap(err), err)
	number, isNumber := errors.AsType[*strconv.NumError](err)
	switch {
	case name == "GRANT_LOG_LEVEL":
		return fmt.Errorf("%q must be debug, info, warn or error", value)
	case isNumber && number.Func == "ParseBool":
		return fmt.Errorf("%q must be true or false", value)
	case isNumber:
		return fmt.Errorf("%q must be a whole number", value)
	case strings.HasPrefix(cause.Error(), "time: "):
		return fmt.Errorf("%q must be a time with a unit of ms, s, m or h, such as 10s or 168h", value)
	}
	return cause
}

func (c *Config) checkRanges(m *Mistakes) {
	between := func(name string, value, low, high int) {
		m.require(name, low <= value && value <= high, fmt.Sprintf("%d must be from %d to %d", value, low, high))
	}
	atLeast := func(name string, value, low time.Duration) {
		m.require(name, value >= low, fmt.Sprintf("%v must be at least %v", value, low))
	}
	address := func(name, value string) {
		_, port, _ := net.SplitHostPort(value)
		_, err := strconv.ParseUint(port, 10, 16)
		m.require(name, value == "" || err == nil, fmt.Sprintf("%q must be host:port or :port", value))
	}
	between("GRANT_DATABASE_POOL_SIZE", int(c.DatabasePoolSize), 1, 1000)
	between("GRANT_DATABASE_RETRIES", c.DatabaseRetries, 1, 100)
	between("GRANT_REDIS_POOL_SIZE", c.RedisPoolSize, 1, 10_000)
	between("GRANT_STREAM_REPLICAS", c.StreamReplicas, 0, 5)
	between("GRANT_MAX_ACK_PENDING", c.MaxAckPending, 1, 100_000_000)
	between("GRANT_BATCH_SIZE", c.BatchSize, 1, 20_000)
	between("GRANT_LIVE_BATCHES", c.LiveBatches, 1, 64)
	between("GRANT_BULK_BATCHES", c.BulkBatches, 1, 64)
	between("GRANT_BULK_RATE", c.BulkRate, 0, 100_000_000)
	between("GRANT_API_RATE", c.APIRate, 1, 100_000_000)
	atLeast("GRANT_DATABASE_TIMEOUT", c.DatabaseTimeout, 100*time.Millisecond)
	atLeast("GRANT_NATS_TIMEOUT", c.NATSTimeout, 100*time.Millisecond)
	atLeast("GRANT_REDIS_TIMEOUT", c.RedisTimeout, time.Millisecond)
	atLeast("GRANT_LOCK_LEASE", c.LockLease, 100*time.Millisecond)
	atLeast("GRANT_CACHE_TTL", c.CacheTTL, time.Second)
	atLeast("GRANT_REPLAY_WINDOW", c.ReplayWindow, time.Second)
	atLeast("GRANT_RESULTS_MAX_AGE", c.ResultsMaxAge, time.Second)
	atLeast("GRANT_ACK_WAIT", c.AckWait, time.Second)
	atLeast("GRANT_RETRY_BACKOFF", c.RetryBackoff, 10*time.Millisecond)
	atLeast("GRANT_DRAIN_TIMEOUT", c.DrainTimeout, time.Second)
	m.require("GRANT_STREAM_MAX_BYTES", c.StreamMaxBytes >= 1<<20, "must be at least 1MiB")
	m.require("GRANT_RESULTS_MAX_BYTES", c.ResultsMaxBytes == 0 || c.ResultsMaxBytes >= 1<<20, "must be 0 or at least 1MiB")
	m.require("GRANT_LOG_FORMAT", c.LogFormat == "json" || c.LogFormat == "text", "must be json or text")
	m.add("GRANT_NATS_DOMAIN", c.NATSDomain.Validate())
	m.add("GRANT_NAMESPACE", c.Namespace.Validate())
	address("GRANT_HTTP_ADDR", c.HTTPAddr)
	address("GRANT_MONITOR_ADDR", c.MonitorAddr)
}

// Bytes is a size, such as 500MB or 4GiB.
type Bytes int64

// EnvDecode implements envconfig's decoder.
func (b *Bytes) EnvDecode(value string) error {
	n, err := humanize.ParseBytes(value)
	if err != nil || n > math.MaxInt64 {
		return fmt.Errorf("%q must be a size, such as 500MB or 4GiB", value)
	}
	*b = Bytes(n)
	return nil
}
