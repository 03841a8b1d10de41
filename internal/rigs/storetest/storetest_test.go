package storetest_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

func TestOpenAppliesTheExampleCatalog(t *testing.T) {
	s, _ := storetest.Open(t, "")
	rules, err := s.Rules(t.Context())
	require.NoError(t, err)
	require.Equal(t, "Gem", rules.Item(10).Name)
}
