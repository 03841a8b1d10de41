package deploy_test

import (
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
)

const (
	alertsFile    = "kubernetes/components/prometheus/alerts.yaml"
	dashboardFile = "kubernetes/components/prometheus/dashboard.json"
	monitoringDoc = "../docs/monitoring.md"
	runbookDoc    = "../docs/runbook.md"
)

var withAPI = settings{"GRANT_API_TOKENS": `[{"name":"game","token":"` + password + `","scopes":["read"]}]`}

func TestEveryMetricIsExportedChartedAndDocumented(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	replica := &process{url: f.Start(withAPI).URL}
	f.Publish(client.Live, "purchase", purchases(0, 1)...)
	f.AwaitAcked()
	replica.call(t, "GET", "/v1/users/1/backpack", "")
	alerts, dashboard := readFile(t, alertsFile), readFile(t, dashboardFile)
	require.True(t, jsontext.Value(dashboard).IsValid())
	queries := alerts + dashboard

	var exported string
	fleettest.Await(t, func(t *assert.CollectT) {
		_, exported = replica.get("/metrics")
		require.Subset(t, matches(t, `(?m)^(\w+)`, exported), matches(t, `\b((?:grantworker|process)_\w+)`, queries))
	})
	labels := append(matches(t, `(\w+)="`, exported), "namespace", "cronjob", "pod", "container") // these come from Kubernetes
	assert.Subset(t, labels, matches(t, `(\w+)(?:=~?|!~)\\?"`, queries))
	for _, list := range matches(t, ` by \(([^)]+)\)`, queries) {
		assert.Subset(t, labels, strings.Split(list, ", "))
	}
	names := matches(t, `# TYPE (grantworker_\w+)`, exported)
	assert.ElementsMatch(t, names, matches(t, "(?m)^\\| `(grantworker_\\w+)`", readFile(t, monitoringDoc)))
	assert.Subset(t, matches(t, `\b(grantworker_\w+?)(?:_bucket|_sum|_count)?\b`, dashboard), names, "each metric has a panel")
}

func TestAlertsTheirTableAndTheRunbookAgree(t *testing.T) {
	t.Parallel()
	_, entries, _ := strings.Cut(readFile(t, runbookDoc), "\n## Alerts\n")
	entries, _, _ = strings.Cut(entries, "\n## ")
	var anchors, rows []string
	for _, heading := range matches(t, `(?m)^### (.+)`, entries) {
		anchors = append(anchors, strings.ReplaceAll(strings.ToLower(heading), " ", "-"))
	}
	alerts, doc := readFile(t, alertsFile), readFile(t, monitoringDoc)
	linked := matches(t, `runbook_url: \S+/docs/runbook\.md#(\S+)`, alerts)
	assert.Subset(t, anchors, linked, "each alert has an entry")
	assert.Subset(t, linked, anchors, "each entry has an alert")

	tests, charted := readFile(t, "testdata/alerts_test.yaml"), matches(t, `\b((?:grantworker|kube)_\w+)`, readFile(t, dashboardFile))
	for _, rule := range strings.Split(alerts, "- alert: Grantworker")[1:] {
		field := func(pattern string) string { return matches(t, pattern, rule)[0] }
		name := field(`^(\w+)`)
		rows = append(rows, fmt.Sprintf("[`%s`](runbook.md#%s) | %s | %s", name, field(`\.md#(\S+)`), field(`severity: (\w+)`), field(`for: (\w+)`)))
		assert.True(t, strings.Contains(tests, `"Grantworker`+name+`"`), "%s never fires in a test", name)
		metrics := matches(t, `\b((?:grantworker|kube)_\w+)`, rule)
		assert.True(t, slices.ContainsFunc(metrics, func(m string) bool { return slices.Contains(charted, m) }), "%s has no panel", name)
	}
	var documented []string
	for _, row := range matches(t, `(?m)^\| (\[.+) \|$`, doc) {
		documented = append(documented, strings.Join(slices.Delete(strings.Split(row, " | "), 2, 3), " | "))
	}
	assert.ElementsMatch(t, rows, documented)

	causes := strings.Join(matches(t, `(?m)^\| ([^|]+) \|`, entries), " ")
	for _, reason := range grants.ParkReasons() {
		assert.Contains(t, causes, "`"+string(reason)+"`", "each reason for parking has a row")
	}
}

// kube-prometheus-stack selects by this label, and says nothing of what lacks it.
func TestPrometheusObjectsNameTheirRelease(t *testing.T) {
	objects := strings.Split(manifests(t), "\napiVersion: monitoring.coreos.com/v1\n")[1:]
	require.Len(t, objects, 2)
	for _, object := range objects {
		metadata, _, _ := strings.Cut(object, "\nspec:")
		assert.Contains(t, metadata, "labels: {release: ")
	}
}

func TestAStalledErasureAndFailingHousekeepingShow(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	replica := f.Start()
	_, metrics := replica.Get("/metrics")
	require.Contains(t, metrics, "\ngrantworker_unfinished_erasure_age_seconds 0\n")

	_, err := f.DB.Exec(t.Context(), `
		insert into grantworker.erasures (version, contested, unfinished, hash)
		values ((extract(epoch from now()) - 7200) * 1e6, false, true, 'a'), (1, false, false, 'b');
		alter table grantworker.lane_marks rename to away`)
	require.NoError(t, err)
	f.Publish(client.Live, "purchase", purchases(0, 1)...)
	fleettest.Await(t, func(t *assert.CollectT) {
		_, metrics := replica.Get("/metrics")
		require.Regexp(t, `\ngrantworker_unfinished_erasure_age_seconds 72\d\d\b`, metrics)
		require.Regexp(t, `\ngrantworker_failures_total\{task="housekeeping"\} [1-9]`, metrics)
	})
}

func TestAMonitorAddressKeepsMetricsAndCausesFromTheAPIsCallers(t *testing.T) {
	t.Parallel()
	f, addr := fleettest.On(t, servertest.Database(t), servertest.NATS(t)), freeAddr(t)
	public := f.Launch(withAPI, settings{"GRANT_MONITOR_ADDR": addr, "GRANT_PPROF": "true"})
	private := &fleettest.Replica{URL: "http://" + addr}
	fleettest.Await(t, func(t *assert.CollectT) {
		_, body := private.Get("/readyz")
		require.Contains(t, body, "catalog")
	})
	status, body := public.Get("/readyz")
	require.Equal(t, "503 not ready\n", fmt.Sprint(status, " ", body))
	for path, want := range map[string][2]int{
		"/healthz":             {http.StatusOK, http.StatusOK},
		"/metrics":             {http.StatusNotFound, http.StatusOK},
		"/debug/pprof/":        {http.StatusNotFound, http.StatusOK},
		"/v1/users/1/backpack": {http.StatusUnauthorized, http.StatusNotFound},
	} {
		var got [2]int
		got[0], _ = public.Get(path)
		got[1], _ = private.Get(path)
		assert.Equal(t, want, got, path)
	}
	storetest.Apply(t, f.Store, "")
	public.AwaitReady()
}

// The nats command reads MB as MiB, and refuses a plain number of 2 GiB or more.
func TestTheLoggedCureForAStreamOfResultsHoldsWhatItHas(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	f.Start().Stop() // Results from before any binding would look like those of another database.
	_, err := f.JS.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: f.Namespace.ResultStream(), Subjects: []string{f.Namespace.ResultSubject("*", "*")}})
	require.NoError(t, err)
	for range 2 {
		_, err = f.JS.Publish(t.Context(), f.Namespace.ResultSubject("granted", "purchase"), make([]byte, 700<<10))
		require.NoError(t, err)
	}
	replica := f.Start(settings{"GRANT_RESULTS_MAX_BYTES": "1MiB"})
	fleettest.Await(t, func(t *assert.CollectT) { require.Contains(t, replica.Log(), "--discard new --max-bytes 3MB") })
}
