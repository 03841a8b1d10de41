package config_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/config"
)

func load(t *testing.T, settings map[string]string, needs ...config.Need) (*config.Config, error) {
	return config.Load(t.Context(), func(name string) string { return settings[name] }, needs...)
}

func TestEveryMistakeIsNamedAtOnceAndNoSecretIs(t *testing.T) {
	wrong := map[string]string{
		"GRANT_DATABASE_URL":       "postgres://user:hunter2/@:@host:port/db",
		"GRANT_REDIS_URL":          "redis://user:hunter2%zz@host",
		"GRANT_API_TOKENS":         `[{"name":"a","token":"hunter2","scopes":["reed"],"ceilings":{"gift":1}},{"name":"b","token":"hunter2","scopes":["read"]}]`,
		"GRANT_DATABASE_POOL_SIZE": "many",
		"GRANT_DATABASE_TIMEOUT":   "5",
		"GRANT_BATCH_SIZE":         "0",
		"GRANT_MIGRATE":            "maybe",
		"GRANT_STREAM_MAX_BYTES":   "lots",
		"GRANT_NAMESPACE":          "a.b",
		"GRANT_NATS_DOMAIN":        "$JS.hub.API",
		"GRANT_HTTP_ADDR":          "8080",
		"GRANT_MONITOR_ADDR":       "metrics",
		"GRANT_LOG_LEVEL":          "loud",
		"GRANT_REDIS_CA":           "/no/such/file",
		"GRANT_REDIS_CERT":         "without-its-key.pem",
	}
	_, err := load(t, wrong, config.Postgres, config.NATS)
	var mistakes config.Mistakes
	require.ErrorAs(t, err, &mistakes)
	require.Len(t, mistakes, len(wrong)+1)
	for name := range wrong {
		require.ErrorContains(t, err, "\n  "+name+": ")
	}
	require.ErrorContains(t, err, "GRANT_NATS_URL: not set")
	require.ErrorContains(t, err, `ceiling "gift" must be for give`)
	require.ErrorContains(t, err, `GRANT_DATABASE_POOL_SIZE: "many" must be a whole number`)
	require.ErrorContains(t, err, `GRANT_DATABASE_TIMEOUT: "5" must be a time with a unit`)
	require.ErrorContains(t, err, `GRANT_LOG_LEVEL: "loud" must be debug, info, warn or error`)
	require.NotContains(t, err.Error(), "hunter2")
}

func TestSettingsAreReadAndSecretsDoNotPrint(t *testing.T) {
	c, err := load(t, map[string]string{
		"GRANT_NATS_URL":         "nats://user:hunter2@a:4222, tls://hunter2@b:4222\n",
		"GRANT_API_TOKENS":       `[{"name":"shop","token":"hunter2","scopes":["read","send:purchase"]}]`,
		"GRANT_STREAM_MAX_BYTES": "2GiB",
		"GRANT_ACK_WAIT":         "",
	}, config.NATS)
	require.NoError(t, err)
	require.Equal(t, "nats://a:4222,tls://b:4222", c.NATSServer())
	require.Equal(t, config.Tokens{{Name: "shop", Token: "hunter2", Scopes: []string{"read", "send:purchase"}}}, c.APITokens)
	require.EqualValues(t, 2<<30, c.StreamMaxBytes)
	require.Equal(t, 7*time.Second, c.AckWait)
	require.Nil(t, c.Redis())
	require.NotContains(t, fmt.Sprintf("%v %+v", *c, *c), "hunter2")
}

func TestMisspeltVariablesAreNoticed(t *testing.T) {
	require.Equal(t, []string{"GRANT_REDIS_ULR"}, config.Unknown([]string{"GRANT_REDIS_ULR=x", "GRANT_NATS_URL=x", "GRANTWORKER_PORT=1", "HOME=/"}))
}

func TestTheManualListsEverySettingWithItsDefault(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	var listed []string
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(GRANT_\\w+)` \\| (?:`(.*?)`)?").FindAllStringSubmatch(string(page), -1) {
		listed, documented[row[1]] = append(listed, row[1]), row[2]
	}
	require.Equal(t, slices.Sorted(slices.Values(config.Names())), slices.Sorted(slices.Values(listed)))
	want, err := load(t, nil)
	require.NoError(t, err)
	got, err := load(t, documented)
	require.NoError(t, err)
	require.Equal(t, want, got)
}
