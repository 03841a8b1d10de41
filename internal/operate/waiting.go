package operate

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/wire"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

const (
	// sampledMessages is how many of a lane's waiting messages a status looks into.
	sampledMessages = 16
	// maxCampaignMessages is how many are read to count campaigns. A publisher's hold 1,000 events each.
	maxCampaignMessages = 5000
)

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

// Waiting words what waits in the lane.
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

// Campaigns is the progress of campaigns.
type Campaigns struct {
	Campaigns []report.Campaign `json:"campaigns"`
	// StreamProblem says why events that wait in the stream may be missing from the counts.
	StreamProblem string `json:"stream_problem,omitempty"`
}

// ReadCampaigns counts all campaigns, or the one that is named. It fails only if Postgres
// does, or with a [store.NotFoundError]. js is nil where there is no NATS.
func ReadCampaigns(ctx context.Context, s *store.Store, js jetstream.JetStream, ns client.Namespace, only string) (c Campaigns, err error) {
	var stream *StreamStatus
	if js == nil {
		c.StreamProblem = "GRANT_NATS_URL is not set"
	} else if stream, err = ReadStream(ctx, js, ns); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		c.StreamProblem = fmt.Sprintf("read the stream %s: %v", ns.Stream(), err)
	}
	c.Campaigns, err = report.Campaigns(ctx, s, only, func(yield func([]string) bool) {
		if stream == nil {
			return
		}
		if err := stream.eachCampaignMessage(ctx, ns, yield); err != nil {
			c.StreamProblem = err.Error()
		}
	})
	return c, err
}

// eachCampaignMessage yields the business ids in each message from the lanes' first unacked ones on.
func (s *StreamStatus) eachCampaignMessage(ctx context.Context, ns client.Namespace, yield func([]string) bool) error {
	var events []grants.Event
	for _, lane := range s.Lanes {
		for next, read := lane.first, 0; lane.Lag > 0 && next <= s.info.State.LastSeq; read++ {
			msg, err := wire.FirstFrom(ctx, s.stream, ns.Subject(lane.Lane, grants.TypeCampaign), next)
			if err != nil {
				return fmt.Errorf("read the stream %s: %w", s.Name, err)
			} else if msg == nil {
				break
			} else if read == maxCampaignMessages {
				return fmt.Errorf("only the first %s of the %s lane were read", Count(maxCampaignMessages, "message"), lane.Lane)
			}
			var ids []string
			events, next = grants.AppendMessage(events[:0], grants.TypeCampaign, msg.Data), msg.Sequence+1
			for i := range events {
				if e := &events[i]; e.Flaw == "" {
					ids = append(ids, e.BusinessID())
				}
			}
			if !yield(ids) {
				return nil
			}
		}
	}
	return nil
}
