package operate

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/wire"
)

// LaneStatus is what waits in one lane.
type LaneStatus struct {
	Lane client.Lane `json:"lane"`
	// Lag counts the messages not yet acked, each of one or more events.
	Lag uint64 `json:"lag"`
	// Events is how many those hold, which only a whole status counts. Estimated means that a sample was read.
	Events    uint64 `json:"events"`
	Estimated bool   `json:"events_estimated,omitzero"`
	// InFlight is the part of Lag that was handed to a worker.
	InFlight int `json:"in_flight"`
	// Oldest is when the stream took the oldest of them.
	Oldest time.Time `json:"oldest,omitzero"`
	// NoConsumer means that no worker has set the lane up.
	NoConsumer bool `json:"no_consumer,omitzero"`

	// first is the sequence before which all is acked.
	first uint64
	// pulls counts the workers' open requests for messages.
	pulls                 int
	lastDelivery, lastAck time.Time
}

func readLane(ctx context.Context, stream jetstream.Stream, lane client.Lane, subjects string) (LaneStatus, error) {
	status := LaneStatus{Lane: lane, first: 1}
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
		status.InFlight, status.Lag, status.first = info.NumAckPending, info.NumPending+uint64(info.NumAckPending), info.AckFloor.Stream+1
		if status.pulls = info.NumWaiting; info.Delivered.Last != nil {
			status.lastDelivery = *info.Delivered.Last
		}
		if info.AckFloor.Last != nil {
			status.lastAck = *info.AckFloor.Last
		}
	}
	if status.Lag == 0 {
		return status, nil
	}
	oldest, err := wire.FirstFrom(ctx, stream, subjects, status.first)
	if oldest != nil {
		status.Oldest = oldest.Time
	}
	return status, err
}

// sampledMessages is how many of a lane's waiting messages a status looks into.
const sampledMessages = 16

// countEvents looks into the waiting messages, since NATS counts only those and one
// may hold a thousand events. Of many it takes a sample that is spread over them all.
func (s *StreamStatus) countEvents(ctx context.Context, ns client.Namespace) {
	ctx, cancel := context.WithTimeout(ctx, streamTimeout/2)
	defer cancel()
	for i := range s.Lanes {
		lane := &s.Lanes[i]
		var messages, events, step uint64
		next, last := lane.first, s.info.State.LastSeq
		for lane.Lag > 0 && messages < sampledMessages && next <= last {
			msg, err := wire.FirstFrom(ctx, s.stream, ns.Subject(lane.Lane, "*"), next)
			if err != nil || msg == nil {
				break // The estimate then rests on fewer.
			}
			if messages == 0 && lane.Lag > sampledMessages && msg.Sequence < last {
				step = (last - msg.Sequence) / sampledMessages
			}
			messages, events = messages+1, events+uint64(len(grants.AppendMessage(nil, ns.TypeOf(msg.Subject), msg.Data)))
			next = msg.Sequence + 1 + step
		}
		lane.Events, lane.Estimated = max(lane.Lag*events/max(messages, 1), lane.Lag), messages != lane.Lag
	}
}

// Waiting says how many events and messages wait in the lane.
func (l LaneStatus) Waiting() string {
	messages, events := Count(int64(l.Lag), "message"), Count(int64(l.Events), "event") //nolint:gosec // Far below 63 bits.
	switch {
	case l.Lag == 0:
		return messages + " waiting"
	case l.Estimated:
		events = "about " + events
	}
	return events + " waiting, in " + messages
}
