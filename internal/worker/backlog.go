package worker

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/grantworker/grantworker/consumer"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/report"
)

// scrapeTimeout is for each server, and keeps a scrape within Prometheus's 10 s.
const scrapeTimeout = 3 * time.Second

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("grantworker_"+name, help, labels, nil)
}

var (
	lagGauge          = gauge("lag_messages", "Messages in the lane that are not acked yet.", "lane")
	oldestGauge       = gauge("oldest_event_age_seconds", "Age of the lane's oldest message that is not acked yet.", "lane")
	streamBytesGauge  = gauge("stream_bytes", "Size of the stream of events.")
	streamLimitGauge  = gauge("stream_max_bytes", "Size at which the stream refuses publishers; absent if it has none.")
	reachGauge        = gauge("replay_reach_seconds", "How far back the stream holds every event.")
	shortGauge        = gauge("replay_short_seconds", "How much of the replay window was trimmed early, to make room.")
	behindGauge       = gauge("database_behind", "1 while the database lacks events that were acked.")
	resultsBytesGauge = gauge("results_stream_bytes", "Size of the stream of results.")
	resultsLimitGauge = gauge("results_stream_max_bytes", "Size at which results wait in the outbox; absent if the stream has none.")
	resultsDropGauge  = gauge("results_stream_drops_unread", "1 if the stream's own limits remove results, read or not.")
	parkedGauge       = gauge("parked_events", "Events that are parked.", "reason")
	outboxGauge       = gauge("outbox_results", "Results that are committed and not published yet.")
	outboxAgeGauge    = gauge("outbox_oldest_age_seconds", "Age of the oldest result that is not published yet.")
	erasureGauge      = gauge("unfinished_erasure_age_seconds", "Age of the oldest erasure of a user that has not finished.")
	stockGauge        = gauge("stock_left", "Units left of an item that has a stock.", "item_id")
)

// backlog reports the whole fleet's state, as `grantworker status` does. It asks
// the servers at each scrape, and leaves out the gauges of one that is away.
type backlog struct{ *Worker }

func (backlog) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{
		lagGauge, oldestGauge, streamBytesGauge, streamLimitGauge, parkedGauge, outboxGauge, outboxAgeGauge, stockGauge,
		reachGauge, shortGauge, behindGauge, resultsBytesGauge, resultsLimitGauge, resultsDropGauge, erasureGauge,
	} {
		out <- d
	}
}

type gaugeWriter func(d *prometheus.Desc, value float64, labels ...string)

func (b backlog) Collect(out chan<- prometheus.Metric) {
	set := func(d *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	var stream *operate.StreamStatus
	if b.conn.IsConnected() {
		stream = b.collectStreams(set)
	}
	if b.consumer.Problems()[consumer.Postgres] == nil {
		b.collectDatabase(set, stream)
	}
}

func (b backlog) collectStreams(set gaugeWriter) *operate.StreamStatus {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	stream, err := operate.ReadStream(ctx, b.js, b.config.Namespace)
	if err != nil {
		b.log.Debug("no stream metrics", "error", err)
		return nil
	}
	set(streamBytesGauge, float64(stream.Bytes))
	if stream.MaxBytes > 0 {
		set(streamLimitGauge, float64(stream.MaxBytes))
	}
	for _, lane := range stream.Lanes {
		set(lagGauge, float64(lane.Lag), string(lane.Lane))
		set(oldestGauge, age(lane.Oldest, time.Now()), string(lane.Lane))
	}
	if results, err := operate.ReadResults(ctx, b.js, b.config.Namespace); err == nil {
		set(resultsBytesGauge, float64(results.Bytes))
		set(resultsDropGauge, oneIf(results.DropsUnread))
		if results.MaxBytes > 0 {
			set(resultsLimitGauge, float64(results.MaxBytes))
		}
	}
	return stream
}

// collectDatabase takes a nil stream if that could not be read.
func (b backlog) collectDatabase(set gaugeWriter, stream *operate.StreamStatus) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	overview, err := report.ReadOverview(ctx, b.store)
	if err != nil {
		b.log.Debug("no database metrics", "error", err)
		return
	}
	parked := map[grants.Reason]int64{}
	for _, summary := range overview.Parked {
		parked[summary.Reason] = summary.Events
	}
	for _, reason := range grants.ParkReasons() {
		set(parkedGauge, float64(parked[reason]), string(reason))
	}
	set(outboxGauge, float64(overview.Outbox.Results))
	set(outboxAgeGauge, age(overview.Outbox.Oldest, overview.At))
	for _, level := range overview.Stock {
		set(stockGauge, float64(level.Left), strconv.FormatInt(level.ItemID, 10))
	}
	if since, err := report.OldestUnfinishedErasure(ctx, b.store); err == nil {
		set(erasureGauge, age(since, overview.At))
	}
	if stream == nil {
		return
	}
	if replay, err := operate.ReadReplay(ctx, b.store, stream); err == nil {
		set(reachGauge, age(replay.ReachesTo, stream.At))
		set(shortGauge, replay.ShortSeconds)
		set(behindGauge, oneIf(!replay.BehindSince.IsZero()))
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func age(since, now time.Time) float64 {
	if since.IsZero() {
		return 0
	}
	return max(now.Sub(since).Seconds(), 0)
}
