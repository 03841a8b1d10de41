package config_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

func TestAQueryModeWorksOrIsRefused(t *testing.T) {
	url := storetest.New(t, "").URL
	for query, works := range map[string]bool{
		"default_query_exec_mode=cache_statement":                             true,
		"default_query_exec_mode=cache_describe&statement_cache_capacity=0":   true,
		"default_query_exec_mode=describe_exec":                               true,
		"default_query_exec_mode=exec":                                        true,
		"default_query_exec_mode=simple_protocol":                             false,
		"statement_cache_capacity=0":                                          false,
		"default_query_exec_mode=cache_describe&description_cache_capacity=0": false,
	} {
		t.Run(query, func(t *testing.T) {
			c, err := load(t, map[string]string{"GRANT_DATABASE_URL": url + "&" + query, "GRANT_DATABASE_TIMEOUT": "1m"})
			if err != nil && !works {
				require.ErrorContains(t, err, "use default_query_exec_mode=cache_describe")
				return
			}
			require.NoError(t, err)
			s, err := c.OpenStore(c.StoreOptions(nil))
			require.NoError(t, err)
			defer s.Close()
			require.Len(t, storetest.Settle(t, s, `{"type":"purchase","order_id":"A1","uid":1,"item_id":1}`), 1)
		})
	}
}
