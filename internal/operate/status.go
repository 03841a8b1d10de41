package operate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

// streamTimeout keeps a silent NATS from holding up the rest of a status.
const streamTimeout = 3 * time.Second

// Status is the state of the whole service.
type Status struct {
	report.Overview
	// Stream is nil if StreamProblem says why it could not be read.
	Stream        *StreamStatus `json:"stream"`
	StreamProblem string        `json:"stream_problem,omitempty"`
	// StreamFailed tells a failure from NATS being unset or not yet used.
	StreamFailed bool `json:"-"`
}

// StreamStatus is the state of the stream of events.
type StreamStatus struct {
	Name  string `json:"name"`
	Bytes uint64 `json:"bytes"`
	// MaxBytes is 0 for no limit.
	MaxBytes int64        `json:"max_bytes,omitzero"`
	Lanes    []LaneStatus `json:"lanes"`
}

// LaneStatus is what waits in one lane.
type LaneStatus struct {
	Lane client.Lane `json:"lane"`
	// Lag counts the messages not yet acked, each of one or more events.
	Lag uint64 `json:"lag"`
	// InFlight is the part of Lag that was handed to a worker.
	InFlight int `json:"in_flight"`
	// Oldest is when the stream took the oldest of them.
	Oldest time.Time `json:"oldest,omitzero"`
	// NoConsumer means that no worker has set the lane up.
	NoConsumer bool `json:"no_consumer,omitzero"`
}

// ReadStatus fails only if Postgres does. js is nil where there is no NATS.
func ReadStatus(ctx context.Context, s *store.Store, js jetstream.JetStream, ns client.Namespace) (Status, error) {
	overview, err := report.ReadOverview(ctx, s)
	if err != nil {
		return Status{}, err
	}
	status := Status{Overview: overview}
	if js == nil {
		status.StreamProblem = "GRANT_NATS_URL is not set"
		return status, nil
	}
	switch status.Stream, err = ReadStream(ctx, js, ns); {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		status.StreamProblem = fmt.Sprintf("NATS has no stream %s yet; `grantworker run` creates it", ns.Stream())
	case err != nil:
		status.StreamProblem, status.StreamFailed = fmt.Sprintf("read the stream %s: %v", ns.Stream(), err), true
	}
	return status, nil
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
	status := &StreamStatus{Name: ns.Stream(), Bytes: info.State.Bytes, MaxBytes: max(info.Config.MaxBytes, 0)}
	for _, lane := range client.Lanes() {
		waiting, err := readLane(ctx, stream, lane, ns.Subject(lane, "*"))
		if err != nil {
			return nil, err
		}
		status.Lanes = append(status.Lanes, waiting)
	}
	return status, nil
}

func readLane(ctx context.Context, stream jetstream.Stream, lane client.Lane, subjects string) (LaneStatus, error) {
	status, first := LaneStatus{Lane: lane}, uint64(1)
	switch consumer, err := stream.Consumer(ctx, lane.Consumer()); {
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subjects))
		if err != nil {
			return status, err
		}
		status.NoConsumer = true
		for _, messages := range info.State.Subjects {
			status.Lag += messages
		}
	case err != nil:
		return status, err
	default:
		info := consumer.CachedInfo()
		status.InFlight, status.Lag, first = info.NumAckPending, info.NumPending+uint64(info.NumAckPending), info.AckFloor.Stream+1
	}
	if status.Lag == 0 {
		return status, nil
	}
	oldest, err := stream.GetMsg(ctx, first, jetstream.WithGetMsgSubject(subjects))
	if err == nil {
		status.Oldest = oldest.Time
	} else if !errors.Is(err, jetstream.ErrMsgNotFound) {
		return status, err
	}
	return status, nil
}
