package operate_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

func TestPrintable(t *testing.T) {
	require.Equal(t, `宝石 "a" \x1b[2J\n\u009b\u202e\xff`, operate.Printable("宝石 \"a\" \x1b[2J\n\u009b\u202e\xff"))
}
