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
	// stuckAfter is how long something may stand still before that is a problem.
	stuckAfter = time.Minute
)

// Problem is something that is wrong with the service.
type Problem struct {
	// Code is for programs, and Text names the cause and the way out.
	Code string `json:"code"`
	Text string `json:"text"`
}

// BehindText says what it means that the database is behind its stream.
const BehindText = "The database lacks events that were acked, as after a restore, so nothing is trimmed; run `publisher replay`"

// Diagnose lists what is wrong, with causes ahead of their effects.
func Diagnose(s Status) []Problem {
	problems := []Problem{}
	add := func(code, format string, args ...any) {
		problems = append(problems, Problem{code, fmt.Sprintf(format, args...)})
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
				add("lane_stalled", "The %s lane is stalled: its oldest message has waited for %s; read the workers' logs", lane.Lane, waited.Round(time.Second))
			}
		}
		if stream.Fill > nearlyFull {
			add("stream_nearly_full", "%s is %.0f%% full, and refuses bulk work at 80%% and all events at 100%%; clear what holds up trimming, or raise its limit",
				stream.Name, 100*stream.Fill)
		}
	}
	if results := s.Results; results != nil && results.Fill > nearlyFull {
		add("results_nearly_full", "%s is %.0f%% full; find the listener that is behind with `nats consumer report %[1]s`, or raise its limit",
			results.Name, 100*results.Fill)
	}
	if waited := s.At.Sub(s.Outbox.Oldest); s.Outbox.Results > 0 && waited > stuckAfter {
		add("outbox_stuck", "The outbox is stuck with %s, the oldest for %s; read the workers' logs", Count(s.Outbox.Results, "result"), waited.Round(time.Second))
	}
	return problems
}

// hasWorkers reports whether one is asking for messages, or is busy with some that it took lately.
func (s *StreamStatus) hasWorkers() bool {
	return slices.ContainsFunc(s.Lanes, func(l LaneStatus) bool {
		return l.pulls > 0 || l.InFlight > 0 && s.At.Sub(l.lastDelivery) < stuckAfter/2
	})
}
