package redistest

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

const (
	roleEnv      = "REDISTEST_ROLE"
	urlEnv       = "REDISTEST_URL"
	namespaceEnv = "REDISTEST_NAMESPACE"
)

// RunIfChild belongs at the top of TestMain. In a process that Spawn started, it
// runs child and exits. ready lets Spawn return, and blocks until the test says go.
func RunIfChild(child func(client *redis.Client, role, namespace string, ready func()) error) {
	role := os.Getenv(roleEnv)
	if role == "" {
		return
	}
	opts, err := redis.ParseURL(os.Getenv(urlEnv))
	if err == nil {
		err = child(redis.NewClient(opts), role, os.Getenv(namespaceEnv), func() {
			fmt.Println("ready")
			_, _ = io.Copy(io.Discard, os.Stdin)
		})
	}
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

// Child is the test binary running as another process, on the shared server.
type Child struct {
	Kill, Go, Wait func() error
}

// Spawn starts a child, and returns once it is ready.
func Spawn(t *testing.T, namespace, role string) Child {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), roleEnv+"="+role, urlEnv+"="+servertest.Redis(t), namespaceEnv+"="+namespace)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	wait, err := servers.Spawn(cmd, syscall.SIGKILL)
	require.NoError(t, err)
	_, err = bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	return Child{Kill: cmd.Process.Kill, Go: input.Close, Wait: wait}
}

// Race runs a child in each role, all at once, and waits for them to succeed.
func Race(t *testing.T, namespace string, roles ...string) {
	t.Helper()
	var children []Child
	for _, role := range roles {
		children = append(children, Spawn(t, namespace, role))
	}
	for _, child := range children {
		require.NoError(t, child.Go())
	}
	for _, child := range children {
		require.NoError(t, child.Wait())
	}
}
