package publisher

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/wire"
)

// originHeader marks a replay's message, and says where each of its events was
// first published: "<stream> live 12 13 bulk 14*200" is one event from each of
// two live messages, and then 200 from a bulk one.
const originHeader = "Grant-Origin"

// origin is the message that first carried an event. A copy of a copy keeps it.
type origin struct {
	// stream is when the stream was created, since a new one counts from 1 again.
	stream   int64
	lane     client.Lane
	sequence uint64
}

// formatOrigins writes an [originHeader]. The events must have come from one stream.
func formatOrigins(raws []rawEvent) string {
	text := strconv.AppendInt(nil, raws[0].origin.stream, 10)
	for lane := client.Lane(""); len(raws) > 0; {
		o, n := raws[0].origin, 1
		for n < len(raws) && raws[n].origin == o {
			n++
		}
		if o.lane != lane {
			text, lane = append(append(text, ' '), o.lane...), o.lane
		}
		if text = strconv.AppendUint(append(text, ' '), o.sequence, 10); n > 1 {
			text = strconv.AppendInt(append(text, '*'), int64(n), 10)
		}
		raws = raws[n:]
	}
	return string(text)
}

// parseOrigins returns one origin for each event, or nil if the header does not
// give that. Such a message counts as an original, which loses nothing.
func parseOrigins(header string, events int) (origins []origin) {
	stream, rest, _ := strings.Cut(header, " ")
	created, err := strconv.ParseInt(stream, 10, 64)
	if header == "" || err != nil {
		return nil
	}
	var lane client.Lane
	for word := range strings.FieldsSeq(rest) {
		if slices.Contains(client.Lanes(), client.Lane(word)) {
			lane = client.Lane(word)
			continue
		}
		number, n := wire.CutRepeats(word)
		sequence, err := strconv.ParseUint(number, 10, 64)

		if err != nil || lane == "" || n < 1 || n > events-len(origins) {
			return nil
		}
		for range n {
			origins = append(origins, origin{created, lane, sequence})
		}
	}
	if len(origins) != events {
		return nil
	}
	return origins
}

// lineage decides which of earlier replays' copies are worth sending.
type lineage struct {
	source    jetstream.Stream
	namespace client.Namespace
	stream    int64
	// oldest is the first sequence that each subject still has.
	oldest map[route]uint64
	chosen map[orphan]bool
}

type route struct {
	lane client.Lane
	typ  string
}

type orphan struct {
	sequence uint64
	digest   grants.Digest
}

func newLineage(stream jetstream.Stream, namespace client.Namespace) *lineage {
	return &lineage{stream, namespace, stream.CachedInfo().Created.UnixNano(), map[route]uint64{}, map[orphan]bool{}}
}

// replacesLostOriginal reports whether this is the first copy met of an original that the
// stream no longer holds.
func (l *lineage) replacesLostOriginal(ctx context.Context, o origin, e *grants.Event) (bool, error) {
	r := route{o.lane, e.Type}
	if l.oldest[r] == 0 {
		first, err := wire.FirstFrom(ctx, l.source, l.namespace.Subject(r.lane, r.typ), 1)
		if err != nil {
			return false, fmt.Errorf("look for the original of a copy: %w", err)
		}
		if l.oldest[r] = math.MaxUint64; first != nil {
			l.oldest[r] = first.Sequence
		}
	}
	if o.stream == l.stream && o.sequence >= l.oldest[r] {
		return false, nil
	}
	key := orphan{o.sequence, e.Digest()}
	met := l.chosen[key]
	l.chosen[key] = true
	return !met, nil
}
