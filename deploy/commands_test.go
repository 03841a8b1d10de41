package deploy_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// credentials reads the docs' table of who runs each command.
func (s *site) credentials() map[string]settings {
	byCommand := map[string]settings{}
	for _, row := range matches(s.t, "(?m)^\\| (`.+ \\| `grantworker_\\w+` \\|.+)", readFile(s.t, "../docs/deployment.md")) {
		cells := strings.Split(strings.ReplaceAll(row, "`", ""), "|")
		for command := range strings.SplitSeq(strings.TrimSpace(cells[0]), ", ") {
			byCommand[command] = s.as(strings.TrimPrefix(strings.TrimSpace(cells[1]), "grantworker_"), strings.TrimSpace(cells[2]))
		}
	}
	return byCommand
}

// commands lists what the programs' help does, less those that need no credentials.
func commands(t *testing.T) (names []string) {
	for program, prefix := range map[string]string{"grantworker": "", "publisher": "publisher "} {
		for _, name := range matches(t, `(?m)^  ([a-z]+(?: [a-z]+)?)  `, run(t, nil, program, "--help")) {
			if !slices.Contains([]string{"version", "dev", "catalog check"}, name) {
				names = append(names, prefix+name)
			}
		}
	}
	return names
}

func TestEveryCommandWorksWithItsDocumentedRole(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.nats = startNATS(t, "nats/users.conf")
	credentials := s.credentials()
	require.Subset(t, slices.Collect(maps.Keys(credentials)), commands(t), "each command has a role in the docs")
	untried := maps.Clone(credentials)
	try := func(command, args string) string {
		t.Helper()
		delete(untried, command)
		line := strings.Fields(command + " " + args)
		if line[0] != "publisher" {
			line = slices.Insert(line, 0, "grantworker")
		}
		return run(t, credentials[command], line...)
	}

	try("migrate", "")
	try("catalog apply", exampleCatalog)
	try("catalog show", "")
	try("import", writeFile(t, "old.csv", oldBackpack))
	worker := startWorker(t, credentials["run"])
	delete(untried, "run")

	orders := writeFile(t, "orders.jsonl", strings.Join(purchases(0, 2), "\n")) + " --type purchase"
	try("publisher send", orders+" --wait")
	try("publisher replay", "--wait")
	try("publisher reconcile", orders)
	try("publisher campaign", "spring "+writeFile(t, "users.csv", "uid\n1\n")+" --item 10 --wait")
	try("campaign list", "")
	try("campaign show", "spring --csv")

	try("pause", "--item 10")
	try("publisher send", writeFile(t, "paused.jsonl", `{"type":"purchase","order_id":"P1","uid":2,"item_id":10}`))
	s.await(t, "select reason from grantworker.parked_events", "paused")
	id := s.column(t, "select id::text from grantworker.parked_events")
	try("parked list", "")
	try("parked show", id)
	try("parked discard", id)
	try("parked retry", "--all")
	try("resume", "--item 10")

	const really = " --reason T1 --yes"
	try("give", "--uid 1 --item 10 --id T1"+really)
	try("take", "--uid 1 --item 10 --id T2"+really)
	try("revoke", "--order A0"+really)
	try("reinstate", "--order A0"+really)
	try("explain", "--uid 1")
	try("report", "")
	try("user export", "--uid 1")
	try("user erase", "--uid 1"+really)
	try("status", "")
	// The docs also run this inside a replica's container.
	assert.Contains(t, run(t, credentials["run"], "grantworker", "status"), "Stream GRANT_RESULTS")
	try("audit", "")
	require.NoError(t, worker.stop())

	// The last two need something to put right: a lost message, and a stream bound to another database.
	try("publisher send", orders)
	require.NoError(t, s.stream(t, "GRANTS").Purge(patient(t)))
	runFailing(t, credentials["audit"], "grantworker", "audit")
	try("audit --accept-gaps", "--reason T2")
	try("audit", "")
	other := newSite(t)
	other.nats = s.nats
	credentials = other.credentials()
	try("catalog apply", exampleCatalog)
	assert.Contains(t, try("adopt", "--yes"), "now bound")
	assert.Empty(t, slices.Collect(maps.Keys(untried)), "each documented command is tried")
}
