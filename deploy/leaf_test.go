package deploy_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
)

// Both servers have the shipped users. The leaf node has a JetStream of its own,
// which would answer any request that lacked the domain.
func TestThroughALeafNode(t *testing.T) {
	t.Parallel()
	users, link := readFile(t, "nats/users.conf"), freeAddr(t)
	hub := startNATS(t, writeFile(t, "hub.conf", users+fmt.Sprintf(`
		server_name: hub
		jetstream {domain: hub}
		feature_flags {js_ack_fc_v2: true}
		leafnodes {listen: %q}`, link)))
	s := newSite(t)
	s.domain, s.nats = "hub", startNATS(t, writeFile(t, "leaf.conf", users+fmt.Sprintf(`
		server_name: leaf
		jetstream {domain: leaf}
		leafnodes {remotes: [{url: "nats://admin:%s@%s", account: GRANTS}]}`, password, link)))
	fleettest.Await(t, func(t *assert.CollectT) { require.Equal(t, 1, hub.Server().NumLeafNodes()) })
	run(t, s.as("migrator", ""), "grantworker", "catalog", "apply", exampleCatalog)
	worker := startWorker(t, with(s.as("worker", "worker"), settings{
		"GRANT_API_TOKENS": `[{"name":"support","token":"` + password + `","scopes":["read","operate"]}]`,
	}))

	t.Run("upstreams publish and listen", s.upstreamsWork)
	t.Run("operators act", s.operatorsWork)
	t.Run("the reader reads", s.readerWorks)
	t.Run("NATS refuses the rest", s.natsRefuses)
	t.Run("a denial names the subject with its domain", func(t *testing.T) {
		listener := s.client(t, "shop").NewListener("shop", client.ListenerOptions{})
		listener.On(grants.Granted, "purchase", func(context.Context, grants.Result) error { return nil })
		require.ErrorContains(t, listener.Run(patient(t)), "may not publish to $JS.hub.API.CONSUMER.INFO.")
	})

	_, metrics := worker.get("/metrics")
	require.Contains(t, metrics, "\ngrantworker_oldest_event_age_seconds{")
	require.NotContains(t, worker.log(), "Permissions Violation")
	local, err := s.nats.Server().Jsz(nil)
	require.NoError(t, err)
	require.Zero(t, local.Streams)
}

func TestEveryAPISubjectIsListedWithADomainToo(t *testing.T) {
	users := readFile(t, "nats/users.conf")
	for _, call := range matches(t, `"\$JS\.API\.([^"]+)"`, users) {
		assert.Equal(t, strings.Count(users, `"$JS.API.`+call+`"`), strings.Count(users, `"$JS.*.API.`+call+`"`), call)
	}
}
