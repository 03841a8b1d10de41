package deploy_test

import (
	"io/fs"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
)

const (
	alertsFile    = "kubernetes/components/prometheus/alerts.yaml"
	dashboardFile = "kubernetes/components/prometheus/dashboard.json"
	monitoringDoc = "../docs/monitoring.md"
)

// matches returns the first group of each match, and requires that there is one.
func matches(t require.TestingT, pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found, pattern)
	return found
}

func manifests(t *testing.T) string {
	var all strings.Builder
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".yaml" {
			all.WriteString(readFile(t, path))
		}
		return err
	}))
	return all.String()
}

func TestEveryVariableIsASetting(t *testing.T) {
	t.Parallel()
	text := manifests(t) + readFile(t, "../docs/deployment.md") + readFile(t, monitoringDoc)
	known := append(config.Names(), client.Namespace("").ResultStream(),
		"GOMEMLIMIT", "PGDATA", "POSTGRES_USER", "POSTGRES_PASSWORD")
	assert.Subset(t, known, matches(t, `\b(GRANT_[A-Z_]+)`, text))
	// This also finds a name whose prefix is misspelt.
	assert.Subset(t, known, matches(t, `(?m)(?:name: |key: |^ +- |^ +)([A-Z][A-Z_]{3,})[,:=}\n]`, manifests(t)))
}

func TestEveryCommandLineParses(t *testing.T) {
	t.Parallel()
	for _, line := range matches(t, `(?:args|command): \[((?:run|audit|catalog|replay)\b.*)\]`, manifests(t)) {
		args := strings.Split(line, ", ")
		program := "grantworker"
		if args[0] == "replay" {
			program = "publisher"
		}
		if args[0] == "catalog" {
			args[2] = "kubernetes/overlays/local/catalog.yaml"
		}
		// The settings are looked at only once the arguments have been accepted.
		assert.Contains(t, runFailing(t, nil, append([]string{program}, args...)...), "not set, and this command needs it", line)
	}
}

func TestEveryMetricIsExportedAndDocumented(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	replica := f.Start()
	f.Publish(client.Live, "purchase", purchases(0, 1)...)
	f.AwaitAcked()
	dashboard, doc := readFile(t, dashboardFile), readFile(t, monitoringDoc)
	require.True(t, jsontext.Value(dashboard).IsValid())
	queries := readFile(t, alertsFile) + dashboard

	var exported string
	fleettest.Await(t, func(t *assert.CollectT) {
		var status int
		status, exported = replica.Get("/metrics")
		require.Equal(t, http.StatusOK, status)
		require.Subset(t, matches(t, `(?m)^(\w+)`, exported), matches(t, `\b((?:grantworker|process)_\w+)`, queries))
	})
	labels := append(matches(t, `(\w+)="`, exported), "namespace", "cronjob") // these two come from Kubernetes
	assert.Subset(t, labels, matches(t, `(\w+)(?:=~?|!~)\\?"`, queries))
	for _, list := range matches(t, ` by \(([^)]+)\)`, queries) {
		assert.Subset(t, labels, strings.Split(list, ", "))
	}
	assert.Subset(t, matches(t, "(?m)^\\| `(grantworker_\\w+)`", doc), matches(t, `# TYPE (grantworker_\w+)`, exported))
}

func TestEveryAlertLeadsToTheRunbook(t *testing.T) {
	t.Parallel()
	var anchors []string
	for _, heading := range matches(t, `(?m)^#+ (.+)`, readFile(t, "../docs/runbook.md")) {
		anchors = append(anchors, strings.ReplaceAll(strings.ToLower(heading), " ", "-"))
	}
	doc, tests := readFile(t, monitoringDoc), readFile(t, "testdata/alerts_test.yaml")
	rules := strings.Split(readFile(t, alertsFile), "- alert: ")[1:]
	require.NotEmpty(t, rules)
	for _, rule := range rules {
		name, _, _ := strings.Cut(rule, "\n")
		assert.True(t, slices.Contains(anchors, matches(t, `runbook_url: \S+/docs/runbook\.md#(\S+)`, rule)[0]), "%s leads to no heading", name)
		assert.True(t, strings.Contains(doc, "`"+name+"`"), "%s is not documented", name)
		assert.True(t, strings.Contains(tests, `"`+name+`"`), "%s never fires in a test", name)
	}
}
