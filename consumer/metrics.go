package consumer

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

type metrics struct {
	events, contended, failures *prometheus.CounterVec
	latency, batchSize          *prometheus.HistogramVec
	relayed                     prometheus.Counter
}

func newMetrics(registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
	m := &metrics{
		events: with.NewCounterVec(prometheus.CounterOpts{
			Name: "grantworker_events_total", Help: "Events that reached an outcome.",
		}, []string{"source", "outcome", "reason"}),
		contended: with.NewCounterVec(prometheus.CounterOpts{
			Name: "grantworker_lock_contention_total", Help: "Times that an event had to wait because its key was busy.",
		}, []string{"lane"}),
		failures: with.NewCounterVec(prometheus.CounterOpts{
			Name: "grantworker_failures_total", Help: "Times that a task failed and was started again.",
		}, []string{"task"}),
		latency: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "grantworker_publish_to_commit_seconds", Help: "Time from the stream's storing a message to the commit of its last event.",
			Buckets: []float64{
				.0005, .001, .0015, .002, .003, .004, .005, .0075, .01, .015, .02, .025, .035, .05, .075, .1, .25, .5, 1, 2.5, 10, 60, 600,
			},
		}, []string{"lane"}),
		batchSize: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "grantworker_batch_events", Help: "Events in a batch.", Buckets: prometheus.ExponentialBuckets(1, 4, 8),
		}, []string{"lane"}),
		relayed: with.NewCounter(prometheus.CounterOpts{
			Name: "grantworker_results_total", Help: "Results published to the results stream.",
		}),
	}
	// Present from the start, so that a rate sees their first increase.
	for _, source := range catalog.BuiltInSources() {
		m.events.WithLabelValues(source.Name, string(grants.Granted), "")
	}
	for _, outcome := range []grants.Outcome{grants.Revoked, grants.PartlyRevoked, grants.Reinstated} {
		m.events.WithLabelValues(grants.TypePurchase, string(outcome), "")
	}
	m.failures.WithLabelValues(string(taskRelay))
	m.failures.WithLabelValues(string(taskHousekeeping))
	return m
}

// record counts the outcomes, and logs each at the debug level.
func (c *Consumer) record(events []grants.Event, verdicts []grants.Verdict) {
	type kind struct {
		source  int32
		outcome grants.Outcome
		reason  grants.Reason
	}
	counts := map[kind]int{}
	debug := c.opts.Logger.Enabled(context.Background(), slog.LevelDebug)
	rules := c.store.KnownRules()
	for i := range verdicts {
		e, v := &events[i], &verdicts[i]
		if v.Outcome == grants.Waiting {
			continue
		}
		k := kind{v.Boundary.Source, v.Outcome, v.Reason}
		if k.source == 0 {
			if source := rules.Source(e.SourceName()); source != nil {
				k.source = source.Number
			}
		}
		counts[k]++
		if debug {
			// No erasure reaches a log, and any id or sentence may hold a uid.
			c.opts.Logger.Debug("settled", "type", e.Type, "outcome", v.Outcome, "reason", v.Reason)
		}
	}
	for k, n := range counts {
		// A publisher can make up any number of types, so those share one label.
		source := grants.UnknownSource
		if k.source != 0 {
			source = rules.SourceName(k.source)
		}
		c.metrics.events.WithLabelValues(source, string(k.outcome), string(k.reason)).Add(float64(n))
	}
}
