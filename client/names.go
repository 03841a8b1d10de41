package client

import (
	"strings"

	"github.com/grantworker/grantworker/grants"
)

// Lane separates events that a user is waiting for from bulk work.
type Lane string

// The lanes. Bulk work (files, replays, campaigns) never holds up live events.
const (
	Live Lane = "live"
	Bulk Lane = "bulk"
)

// Lanes lists both lanes.
func Lanes() []Lane { return []Lane{Live, Bulk} }

// Consumer is the name of the lane's durable consumer.
func (l Lane) Consumer() string { return "grantworker-" + string(l) }

// RunHeader names the publisher run that a message belongs to. The worker
// tallies the outcomes of each run. Its value is made like a source's name.
const RunHeader = "Grant-Run"

// Namespace renames streams and subjects, so that environments can share a
// NATS server. It must equal the workers' GRANT_NAMESPACE. In the namespace
// "staging", GRANTS is staging_GRANTS and grants.live.purchase is
// staging.grants.live.purchase. The empty Namespace renames nothing.
type Namespace string

// Validate reports why the namespace cannot be used.
func (n Namespace) Validate() error {
	if n == "" {
		return nil
	}
	return grants.CheckName("namespace", string(n))
}

func (n Namespace) prefix(separator string) string {
	if n == "" {
		return ""
	}
	return string(n) + separator
}

// Stream is the name of the stream of events.
func (n Namespace) Stream() string { return n.prefix("_") + "GRANTS" }

// ResultStream is the name of the stream of results.
func (n Namespace) ResultStream() string { return n.prefix("_") + "GRANT_RESULTS" }

// Subject is where events of a type are published. The type "*" gives the
// filter for the whole lane.
func (n Namespace) Subject(lane Lane, typ string) string {
	return n.prefix(".") + "grants." + string(lane) + "." + typ
}

// ResultSubject is where a source's results with an outcome are published.
// Either may be "*".
func (n Namespace) ResultSubject(outcome grants.Outcome, source string) string {
	return n.prefix(".") + "grants.results." + string(outcome) + "." + source
}

// ReplaySubject is where `publisher replay` hands events of a type straight to a
// worker, when the stream has no room for copies. No stream may capture it.
func (n Namespace) ReplaySubject(typ string) string { return n.Subject("replay", typ) }

// TypeOf returns the event type that a subject of either lane stands for: all
// that follows the lane, so that further tokens make a malformed type and not
// another one.
func (n Namespace) TypeOf(subject string) string {
	if n != "" {
		_, subject, _ = strings.Cut(subject, ".")
	}
	_, typ, _ := strings.Cut(strings.TrimPrefix(subject, "grants."), ".")
	return typ
}
