package main

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"
)

const (
	latencyMetric = "grantworker_publish_to_commit_seconds"
	latencyUnit   = "ms p99"
)

// steadyLatency publishes rate purchases a second for -duration.
func steadyLatency(rate int) measurer {
	return func(ctx context.Context, r *rig) (sample, error) {
		return r.latency(ctx, rate, newWorkload(""), func() error {
			select {
			case <-time.After(r.duration):
			case <-ctx.Done():
			}
			return ctx.Err()
		})
	}
}

// campaignLatency publishes 1,000 purchases a second for as long as a campaign takes.
func campaignLatency(ctx context.Context, r *rig) (sample, error) {
	w := campaign(r.fileRows)
	return r.latency(ctx, 1000, w, func() error { return r.deliver(ctx, w) })
}

// latency reads the live lane's p99 from the worker's own histogram, over the
// time that meanwhile takes. other is what meanwhile publishes.
func (r *rig) latency(ctx context.Context, rate int, other *workload, meanwhile func() error) (sample, error) {
	if err := r.serveDatabase(ctx, 0); err != nil {
		return sample{}, err
	}
	live := newWorkload("purchase")
	warmUp := func() error { time.Sleep(time.Second); return nil }
	if _, err := r.pace(ctx, live, rate, warmUp); err != nil {
		return sample{}, err
	}
	if err := r.quiesce(ctx); err != nil {
		return sample{}, err
	}
	before, err := r.liveHistogram(ctx)
	if err != nil {
		return sample{}, err
	}
	s, err := r.timed(ctx, "events", func() (int, error) {
		sent, err := r.pace(ctx, live, rate, meanwhile)
		return sent + len(other.events), err
	})
	if err != nil {
		return sample{}, err
	}
	after, err := r.liveHistogram(ctx)
	if err != nil {
		return sample{}, err
	}
	s.value, s.unit = 1000*after.quantileSince(before, 0.99), latencyUnit
	maps.Copy(live.rows, other.rows)
	return s, r.checkRows(ctx, live)
}

// pace publishes new purchases on a fixed schedule, however the worker keeps up,
// until meanwhile returns. It then waits for them to settle.
func (r *rig) pace(ctx context.Context, w *workload, rate int, meanwhile func() error) (int, error) {
	group, running := errgroup.WithContext(ctx)
	running, stop := context.WithCancel(running)
	group.Go(func() error {
		defer stop()
		return meanwhile()
	})
	var sent []jetstream.PubAckFuture
	group.Go(func() error {
		random := r.random()
		for began := time.Now(); running.Err() == nil; time.Sleep(time.Millisecond / 2) {
			for due := int(time.Since(began).Seconds() * float64(rate)); len(sent) < due; {
				event := w.purchase(orderID(len(w.rows)), firstUID+random.IntN(users), gem, 1)
				future, err := r.js.PublishAsync(w.subject(), event, jetstream.WithStallWait(time.Minute))
				if err != nil {
					return err
				}
				sent = append(sent, future)
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return 0, err
	}
	if err := confirmed(ctx, sent); err != nil {
		return 0, err
	}
	return len(sent), r.awaitDrained(ctx, w.lane)
}

// A histogram maps each bucket's upper bound to its cumulative count.
type histogram map[float64]float64

func (r *rig) liveHistogram(ctx context.Context) (histogram, error) {
	page, err := r.get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(page))
	if err != nil {
		return nil, err
	}
	for _, metric := range families[latencyMetric].GetMetric() {
		for _, label := range metric.GetLabel() {
			if label.GetName() == "lane" && label.GetValue() == "live" {
				h := histogram{}
				for _, bucket := range metric.GetHistogram().GetBucket() {
					h[bucket.GetUpperBound()] = float64(bucket.GetCumulativeCount())
				}
				return h, nil
			}
		}
	}
	return nil, errors.New("/metrics has no " + latencyMetric + " for the live lane")
}

// quantileSince interpolates within the bucket, as Prometheus does. It is
// infinite if the quantile lies past the last bound.
func (h histogram) quantileSince(earlier histogram, q float64) float64 {
	rank := q * (h[math.Inf(1)] - earlier[math.Inf(1)])
	var lower, below float64
	for _, upper := range slices.Sorted(maps.Keys(h)) {
		count := h[upper] - earlier[upper]
		if count >= rank {
			return lower + (upper-lower)*(rank-below)/(count-below)
		}
		lower, below = upper, count
	}
	return math.Inf(1)
}
