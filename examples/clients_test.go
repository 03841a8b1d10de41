package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
)

// build returns a folder with the programs.
func build(t *testing.T, packages ...string) string {
	t.Helper()
	dir := t.TempDir()
	output, err := exec.CommandContext(t.Context(), "go", append([]string{"build", "-o", dir}, packages...)...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return dir
}

// refuseTwo has L1 refused as sold out, and L2 as refunded.
func (s *site) refuseTwo() {
	s.Publish(client.Live, "refund", `{"order_id":"L2"}`)
	s.AwaitAcked()
	s.Publish(client.Live, "purchase", `{"order_id":"L1","uid":1,"item_id":12,"quantity":3}`, `{"order_id":"L2","uid":1,"item_id":1}`)
}

func TestGoSnippets(t *testing.T) {
	t.Parallel()
	s, programs := newSite(t), build(t, "./publish", "./listen")
	s.run(filepath.Join(programs, "publish"))
	s.AwaitRows(`select idempotent from grantworker.user_backpack`, "1_3_B1")

	listener := s.start("payments", filepath.Join(programs, "listen"))
	s.refuseTwo()
	s.awaitHeard(2)
	require.Equal(t, "pay back L1: sold_out\n", listener.output())
}

func TestNode(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// A copy keeps the libraries and the paybacks out of the clone.
	s.root = t.TempDir()
	dir := filepath.Join(s.root, "examples", "node")
	require.NoError(t, os.CopyFS(dir, os.DirFS("node")))
	paidBack := filepath.Join(dir, "paid-back")
	require.NoError(t, os.RemoveAll(paidBack))

	_, commands := recipe(t, "A Node service that pays back")
	service := s.start("shop", "export npm_config_audit=false npm_config_prefer_offline=true\n"+commands)
	service.await(": sold_out\n")
	// Orders are settled in any order, so any of the three may be the late one.
	late := s.Rows(`select business_id from grantworker.receipts where outcome = 'refused'`)[0]
	require.Contains(t, service.output(), "paid back "+late+": sold_out\n")
	s.AwaitRows(`select business_id from grantworker.receipts where refunded_at is not null`, late)
	s.awaitHeard(1)
	service.stop()

	// The next run hears of that order again, and at first finds that the provider fails.
	require.NoError(t, s.JS.DeleteConsumer(t.Context(), "GRANT_RESULTS", "payments_refused_purchase"))
	require.NoError(t, os.Rename(paidBack, paidBack+"-away"))
	require.NoError(t, os.Symlink(filepath.Join("missing", "folder"), paidBack))
	service = s.start("shop", "cd examples/node; node service.js < orders.jsonl")
	s.refuseTwo()
	service.await("result 3_" + late + "_refused will come again")
	service.await("result 3_L1_refused will come again")
	require.NoError(t, os.Symlink(paidBack+"-away", paidBack+"-link"))
	require.NoError(t, os.Rename(paidBack+"-link", paidBack))
	s.awaitHeard(3)
	require.Contains(t, service.output(), "paid back L1: sold_out")
	require.Equal(t, 1, strings.Count(service.output(), "paid back"), service.output())

	s.run("node examples/node/publish.js")
	s.AwaitRows(`select idempotent from grantworker.user_backpack where item_id = 1`, "1_3_B3")
}
