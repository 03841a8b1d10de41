package admin_test

import (
	"os"
	"testing"

	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }
