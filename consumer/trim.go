package consumer

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/wire"
	"github.com/grantworker/grantworker/store/admin"
)

const (
	// A stream that is fuller than trimAbove is trimmed early, towards trimTo.
	// Both are well below the 80% at which bulk publishers stop.
	trimAbove, trimTo = 0.70, 0.65
	// trimStep bounds one early trim, in sequences. Its size in bytes is only an
	// estimate, and the stream takes no messages while it lasts.
	trimStep = 25_000
)

// spare is a part of a stream that nobody needs any more.
type spare struct {
	// lane is empty for results.
	lane    client.Lane
	subject string
	upTo    uint64
}

// trimEvents trims settled events that are old, or whose room is needed. It trims
// nothing while the database is behind, and nothing that a replay has yet to read.
func (c *Consumer) trimEvents(ctx context.Context, byAge bool) (more bool, err error) {
	stream, err := c.js.Stream(ctx, c.opts.Namespace.Stream())
	if err != nil {
		return false, err
	}
	var spares []spare
	info, suspended := stream.CachedInfo(), false
	for _, lane := range client.Lanes() {
		safeTo, behind, err := c.advanceMark(ctx, stream, lane)
		if err != nil {
			return false, fmt.Errorf("compare the database with the %s lane: %w", lane, err)
		}
		spares, suspended = append(spares, spare{lane, c.opts.Namespace.Subject(lane, "*"), safeTo}), suspended || behind
	}
	if suspended || !needsTrim(info, byAge) {
		return false, nil
	}
	// The marks may have taken a while, in which a replay may have begun.
	created := info.Created
	if info, err = stream.Info(ctx); err != nil || !info.Created.Equal(created) {
		return false, err
	}
	consumers, err := c.listConsumers(ctx, stream)
	if err != nil {
		return false, err
	}
	for _, consumer := range consumers {
		from, held := wire.HeldFrom(consumer.Config)
		for i := 0; held && i < len(spares); i++ {
			spares[i].upTo = min(spares[i].upTo, from-1)
		}
	}
	window := c.opts.ReplayWindow
	return trim(ctx, stream, spares, window, byAge, func(s spare, newest time.Time) error {
		// Recorded first, so that an audit never takes the gap for a loss.
		return admin.RecordTrim(ctx, c.store, admin.Trim{StreamCreated: created, Lane: string(s.lane), UpTo: s.upTo, Newest: newest, Window: window})
	})
}

// trimResults trims results that are old, or whose room is needed, once every
// listener to their subject has acked them.
func (c *Consumer) trimResults(ctx context.Context, byAge bool) (more bool, err error) {
	stream, err := c.js.Stream(ctx, c.opts.Namespace.ResultStream())
	if err != nil {
		return false, err
	}
	// A max_age of the stream's own already removes what is old.
	if byAge = byAge && stream.CachedInfo().Config.MaxAge == 0; !needsTrim(stream.CachedInfo(), byAge) {
		return false, nil
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return false, err
	}
	listeners, err := c.listConsumers(ctx, stream)
	if err != nil {
		return false, err
	}
	var spares []spare
	for subject := range info.State.Subjects {
		s := spare{subject: subject, upTo: info.State.LastSeq}
		for _, listener := range listeners {
			switch {
			case !listensTo(listener.Config, subject):
			case len(listener.Config.FilterSubjects) > 1 && !c.natsSince(15, info.Config):
				s.upTo = 0 // Purging one subject would move it past the unread results of its others.
			default:
				s.upTo = min(s.upTo, ackedTo(listener))
			}
		}
		spares = append(spares, s)
	}
	return trim(ctx, stream, spares, c.opts.ResultsMaxAge, byAge, func(spare, time.Time) error { return nil })
}

func needsTrim(info *jetstream.StreamInfo, byAge bool) bool {
	return wire.Owned(info.Config) && (byAge || wire.Fill(info) > trimAbove)
}

// listConsumers returns all of a stream's consumers, or an error.
func (c *Consumer) listConsumers(ctx context.Context, stream jetstream.Stream) (all []*jetstream.ConsumerInfo, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout)
	defer cancel()
	list, info := stream.ListConsumers(ctx), stream.CachedInfo()
	for consumer := range list.Info() {
		all = append(all, consumer)
	}
	if err := list.Err(); err != nil {
		return nil, fmt.Errorf("list the consumers, which needs permission for $JS.API.CONSUMER.LIST.%s: %w", info.Config.Name, err)
	}
	// A cluster leaves out a consumer that has no leader.
	if len(all) < info.State.Consumers {
		return nil, fmt.Errorf("only %d of the %d consumers of %s answered", len(all), info.State.Consumers, info.Config.Name)
	}
	return all, nil
}

func listensTo(consumer jetstream.ConsumerConfig, subject string) bool {
	filters := consumer.FilterSubjects
	if len(filters) == 0 {
		filters = []string{consumer.FilterSubject}
	}
	tokens := strings.Split(subject, ".")
	return slices.ContainsFunc(filters, func(filter string) bool {
		wanted := strings.Split(filter, ".")
		for i, token := range wanted[:min(len(wanted), len(tokens))] {
			if token != "*" && token != tokens[i] {
				return token == ">" || filter == ""
			}
		}
		return len(wanted) == len(tokens)
	})
}

// trim removes the oldest of what is spare: one step if the stream needs room, and
// if byAge, all that is older than maxAge. It calls announce before each removal.
func trim(ctx context.Context, stream jetstream.Stream, spares []spare, maxAge time.Duration, byAge bool, announce func(s spare, newest time.Time) error) (more bool, err error) {
	info := stream.CachedInfo()
	var (
		oldest *jetstream.RawStreamMsg
		firsts = map[string]uint64{}
	)
	for _, s := range spares {
		first, err := wire.FirstFrom(ctx, stream, s.subject, 1)
		if err != nil {
			return false, err
		}
		if first != nil && first.Sequence <= s.upTo {
			if firsts[s.subject] = first.Sequence; oldest == nil || first.Sequence < oldest.Sequence {
				oldest = first
			}
		}
	}
	if oldest == nil {
		return false, nil
	}
	var upTo uint64
	cutoff := info.TimeStamp.Add(-maxAge)
	if byAge {
		if upTo, err = lastBefore(ctx, stream, cutoff); err != nil {
			return false, fmt.Errorf("find what is older than %s: %w", maxAge, err)
		}
	}
	old := upTo
	if more = wire.Fill(info) > trimAbove; more && old < oldest.Sequence {
		upTo = oldest.Sequence + excess(info, len(oldest.Data)) - 1
	}
	for _, s := range spares {
		if s.upTo = min(s.upTo, upTo); firsts[s.subject] == 0 || firsts[s.subject] > s.upTo {
			continue
		}
		newest := cutoff
		if s.upTo > old {
			if newest, err = storedAt(ctx, stream, s.upTo); err != nil {
				return false, err
			}
		}
		if err := announce(s, newest); err != nil {
			return false, err
		}
		// In a stream that was made again meanwhile, these sequences are unsettled events.
		if now, err := stream.Info(ctx); err != nil || !now.Created.Equal(info.Created) {
			return false, err
		}
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(s.subject), jetstream.WithPurgeSequence(s.upTo+1)); err != nil {
			return false, fmt.Errorf("trim %s: %w", s.subject, err)
		}
	}
	return more, nil
}

// excess estimates how many messages have to go, given the size of the first of them.
func excess(info *jetstream.StreamInfo, firstSize int) uint64 {
	share := 1 - trimTo/wire.Fill(info)
	messages := min(share*float64(info.State.Msgs), share*float64(info.State.Bytes)/float64(firstSize+1))
	return uint64(min(math.Ceil(messages), trimStep))
}

// storedAt returns a time by which the stream had taken the message with that sequence.
func storedAt(ctx context.Context, stream jetstream.Stream, sequence uint64) (time.Time, error) {
	msg, err := wire.FirstFrom(ctx, stream, ">", sequence)
	if msg == nil {
		return stream.CachedInfo().TimeStamp, err
	}
	return msg.Time, nil
}

// lastBefore bisects the stream for a sequence up to which every message is older
// than cutoff. It is below the first sequence if none is.
func lastBefore(ctx context.Context, stream jetstream.Stream, cutoff time.Time) (uint64, error) {
	state := stream.CachedInfo().State
	if state.Msgs == 0 || !state.FirstTime.Before(cutoff) {
		return 0, nil
	}
	old, young := state.FirstSeq, state.LastSeq+1
	for young-old > 1 {
		middle := old + (young-old)/2
		next, err := wire.FirstFrom(ctx, stream, ">", middle)
		switch {
		case err != nil:
			return 0, err
		case next != nil && next.Time.Before(cutoff):
			old = middle
		default:
			young = middle
		}
	}
	return old, nil
}
