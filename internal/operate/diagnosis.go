package operate

import (
	"fmt"
	"slices"
	"time"

	"github.com/grantworker/grantworker/client"
)

const (
	// nearlyFull is above the fill at which the workers trim early, so a stream
	// gets there only if they cannot.
	nearlyFull = 0.75
	// noRoomBytes is so little that a stream is as good as full. It never gets to its limit exactly.
	noRoomBytes = 64 << 10
	// stuckAfter is how long something may stand still before that is a problem.
	stuckAfter = time.Minute
)

// Problem is something that is wrong with the service.
type Problem struct {
	// Code is for programs, and Text names the cause and the way out.
	Code string `json:"code"`
	Text string `json:"text"`
	// Effect says what it means for players, and Runbook is the address of what to do.
	Effect  string `json:"effect"`
	Runbook string `json:"runbook"`
	// Lane is set if the problem is one lane's.
	Lane client.Lane `json:"lane,omitempty"`
}

const runbook = "https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#"

// meanings has each code's effect, and its heading in the runbook.
var meanings = map[string]struct{ effect, heading string }{
	"stream_mismatch":     {"The stream and this database do not belong together", "a-worker-exits-not-bound-to-each-other"},
	"stream_unreadable":   {"The stream of events cannot be reached, so orders may not be getting through", "lag"},
	"no_workers":          {"Nothing is being granted", "lag"},
	"database_behind":     {"Some items that were granted are missing", "database-behind"},
	"lane_stalled":        {"Players are waiting for their items", "oldest-event"},
	"stream_nearly_full":  {"The stream of events is nearly full, and may soon refuse orders", "stream-nearly-full"},
	"results_nearly_full": {"Other services may soon stop hearing what was granted", "results-stream"},
	"outbox_stuck":        {"Items are granted, but other services are not being told", "outbox-backlog"},
	"redis_away":          {"Redis is away, but grants go on", "degraded"},
}

// BehindText says what it means that the database is behind its stream.
const BehindText = "The database lacks events that were acked, as after a restore, so nothing is trimmed; run `publisher replay`"

// Diagnose lists what is wrong, with causes ahead of their effects.
func Diagnose(s Status) []Problem {
	problems := []Problem{}
	add := func(code, format string, args ...any) *Problem {
		m := meanings[code]
		problems = append(problems, Problem{Code: code, Text: fmt.Sprintf(format, args...), Effect: m.effect, Runbook: runbook + m.heading})
		return &problems[len(problems)-1]
	}
	switch {
	case s.StreamMismatch:
		add("stream_mismatch", "%s", s.StreamProblem)
	case s.StreamFailed:
		add("stream_unreadable", "NATS could not be asked: %s", s.StreamProblem)
	case s.StreamMissing, s.Stream != nil && !s.Stream.hasWorkers():
		add("no_workers", "No worker is taking events; start `grantworker run`, or read the log of one that is running")
	}
	if s.Replay != nil && !s.Replay.BehindSince.IsZero() {
		add("database_behind", "%s", BehindText)
	}
	if stream := s.Stream; stream != nil {
		for _, lane := range stream.Lanes {
			// A bulk backlog is normal for as long as it moves.
			if waited := stream.At.Sub(lane.Oldest); !lane.Oldest.IsZero() && waited > stuckAfter &&
				(lane.Lane == client.Live || stream.At.Sub(lane.lastAck) > stuckAfter) {
				add("lane_stalled", "The %s lane is stalled: its oldest message has waited for %s; read the workers' logs",
					lane.Lane, waited.Round(time.Second)).Lane = lane.Lane
			}
		}
		if stream.Fill > nearlyFull {
			p := add("stream_nearly_full", "%s is %.0f%% full, and refuses bulk work at 80%% and all events at 100%%; clear what holds up trimming, or raise its limit",
				stream.Name, 100*stream.Fill)
			if stream.Fill >= 1 || stream.MaxBytes > 0 && stream.MaxBytes-int64(stream.Bytes) < noRoomBytes {
				p.Effect = "The stream of events is full, so new orders are being refused"
			}
		}
	}
	if results := s.Results; results != nil && results.Fill > nearlyFull {
		add("results_nearly_full", "%s is %.0f%% full; find the listener that is behind with `nats consumer report %[1]s`, or raise its limit",
			results.Name, 100*results.Fill)
	}
	if waited := s.At.Sub(s.Outbox.Oldest); s.Outbox.Results > 0 && waited > stuckAfter {
		add("outbox_stuck", "The outbox is stuck with %s, the oldest for %s; read the workers' logs", Count(s.Outbox.Results, "result"), waited.Round(time.Second))
	}
	if s.RedisAway {
		add("redis_away", "Redis cannot be used, so each replica keeps its own locks and limits, and has no cache; a replica's /readyz has the cause")
	}
	return problems
}

// hasWorkers reports whether one is asking for messages, or is busy with some that it took lately.
func (s *StreamStatus) hasWorkers() bool {
	return slices.ContainsFunc(s.Lanes, func(l LaneStatus) bool {
		return l.pulls > 0 || l.InFlight > 0 && s.At.Sub(l.lastDelivery) < stuckAfter/2
	})
}
