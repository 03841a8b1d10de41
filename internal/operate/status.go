package operate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/wire"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

// streamTimeout keeps a silent NATS from holding up the rest of a status.
const streamTimeout = 3 * time.Second

// Status is the state of the whole service.
type Status struct {
	// Problems is what [Diagnose] makes of the rest.
	Problems []Problem `json:"problems"`
	report.Overview
	// Stream is nil if StreamProblem says why it could not be read.
	Stream        *StreamStatus `json:"stream"`
	StreamProblem string        `json:"stream_problem,omitempty"`
	// StreamFailed tells a failure from NATS being unset or not yet used.
	StreamFailed bool `json:"-"`
	// StreamMismatch means that the stream is not bound to this database.
	StreamMismatch bool `json:"-"`
	// StreamMissing means that no worker has created the stream.
	StreamMissing bool `json:"-"`
	// RedisAway is false where there is no Redis.
	RedisAway bool `json:"-"`
	// Replay and Results are nil if they could not be read.
	Replay  *ReplayStatus  `json:"replay"`
	Results *ResultsStatus `json:"results_stream"`
}

// Size is how much a stream holds.
type Size struct {
	Name  string `json:"name"`
	Bytes uint64 `json:"bytes"`
	// MaxBytes is 0 for no limit.
	MaxBytes int64 `json:"max_bytes,omitzero"`
	// Fill is the share of its limit, on bytes or on messages, that is used.
	Fill float64 `json:"fill"`
}

func sizeOf(info *jetstream.StreamInfo) Size {
	return Size{info.Config.Name, info.State.Bytes, max(info.Config.MaxBytes, 0), wire.Fill(info)}
}

// ResultsStatus is the state of the stream of results.
type ResultsStatus struct {
	Size
	// DropsUnread means that its own limits remove results, whether or not they were read.
	DropsUnread bool `json:"drops_unread"`
}

// StreamStatus is the state of the stream of events.
type StreamStatus struct {
	Size
	// At is the time on the stream's server.
	At    time.Time    `json:"at"`
	Lanes []LaneStatus `json:"lanes"`

	stream jetstream.Stream
	info   *jetstream.StreamInfo
}

// ReadStatus fails only if Postgres does. js is nil where there is no NATS.
func ReadStatus(ctx context.Context, s *store.Store, js jetstream.JetStream, ns client.Namespace, redisAway bool) (Status, error) {
	overview, err := report.ReadOverview(ctx, s)
	if err != nil {
		return Status{}, err
	}
	status := Status{Overview: overview, RedisAway: redisAway}
	if js == nil {
		status.StreamProblem = "GRANT_NATS_URL is not set"
	} else if status.readStreams(ctx, js, ns); status.Stream != nil {
		status.Replay, err = ReadReplay(ctx, s, status.Stream)
	}
	status.Problems = Diagnose(status)
	return status, err
}

func (s *Status) readStreams(ctx context.Context, js jetstream.JetStream, ns client.Namespace) {
	var err error
	s.Stream, err = ReadStream(ctx, js, ns)
	// A worker has no request open for a moment between two of them.
	for tries := 0; tries < 3 && err == nil && !s.Stream.hasWorkers() && backoff.Sleep(ctx, 70*time.Millisecond); tries++ {
		s.Stream, err = ReadStream(ctx, js, ns)
	}
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		s.StreamProblem, s.StreamMissing = fmt.Sprintf("NATS has no stream %s yet; `grantworker run` creates it", ns.Stream()), true
	case err != nil:
		s.StreamProblem, s.StreamFailed = fmt.Sprintf("read the stream %s: %v", ns.Stream(), err), true
	default:
		s.Stream.countEvents(ctx, ns)
		// This user may lack the permission. If the stream is down, the outbox shows it.
		s.Results, _ = ReadResults(ctx, js, ns)
	}
}

// ReadResults reads the state of the stream of results.
func ReadResults(ctx context.Context, js jetstream.JetStream, ns client.Namespace) (*ResultsStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, streamTimeout/2)
	defer cancel()
	stream, err := js.Stream(ctx, ns.ResultStream())
	if err != nil {
		return nil, err
	}
	return &ResultsStatus{sizeOf(stream.CachedInfo()), wire.DropsUnread(stream.CachedInfo().Config)}, nil
}

// ReadStream is the part of a status that comes from NATS.
func ReadStream(ctx context.Context, js jetstream.JetStream, ns client.Namespace) (*StreamStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, streamTimeout)
	defer cancel()
	stream, err := js.Stream(ctx, ns.Stream())
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	status := &StreamStatus{Size: sizeOf(info), At: info.TimeStamp, stream: stream, info: info}
	for _, lane := range client.Lanes() {
		waiting, err := readLane(ctx, stream, lane, ns.Subject(lane, "*"))
		if err != nil {
			return nil, err
		}
		status.Lanes = append(status.Lanes, waiting)
	}
	return status, nil
}
