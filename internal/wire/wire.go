// Package wire holds what workers and publishers share of JetStream: what they tell
// each other besides events, and how they look into a stream.
package wire

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/grants"
)

const (
	// OwnedKey is the metadata that marks a stream as one that the workers trim.
	OwnedKey = "grantworker.owned"
	// Settled is a worker's answer to a replay's message whose events it has
	// committed. Any other answer is an error's text.
	Settled = "settled"

	holdKey = "grantworker.hold_from"
)

// Owned reports whether the workers trim the stream.
func Owned(stream jetstream.StreamConfig) bool { return stream.Metadata[OwnedKey] != "" }

// Hold is the metadata of a consumer that keeps the workers from trimming its
// stream from a sequence on.
func Hold(from uint64) map[string]string {
	return map[string]string{holdKey: strconv.FormatUint(from, 10)}
}

// HeldFrom reads what [Hold] wrote.
func HeldFrom(consumer jetstream.ConsumerConfig) (from uint64, held bool) {
	from, err := strconv.ParseUint(consumer.Metadata[holdKey], 10, 64)
	return max(from, 1), err == nil
}

// Replayable reports whether a replay can send an event of that type and size again.
func Replayable(typ string, size int, maxPayload int64) bool {
	const headerRoom = 512
	return grants.CheckName("", typ) == nil && int64(size)+headerRoom <= maxPayload
}

// FirstFrom returns the first message on a subject from a sequence on, or nil.
func FirstFrom(ctx context.Context, stream jetstream.Stream, subject string, sequence uint64) (*jetstream.RawStreamMsg, error) {
	msg, err := stream.GetMsg(ctx, sequence, jetstream.WithGetMsgSubject(subject))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return msg, err
}

// Fill is the share of a stream's tightest limit that is used, or 0 if it has none.
func Fill(info *jetstream.StreamInfo) (fill float64) {
	if limit := info.Config.MaxBytes; limit > 0 {
		fill = float64(info.State.Bytes) / float64(limit)
	}
	if limit := info.Config.MaxMsgs; limit > 0 {
		fill = max(fill, float64(info.State.Msgs)/float64(limit))
	}
	return fill
}

// DropsUnread reports whether a stream's own limits remove messages, read or not.
func DropsUnread(stream jetstream.StreamConfig) bool {
	return stream.MaxAge > 0 || stream.Discard == jetstream.DiscardOld && (stream.MaxBytes > 0 || stream.MaxMsgs > 0)
}

// Rank orders the types of one order's events: the order, its refunds, and their reversals.
func Rank(typ string) int {
	switch typ {
	case grants.TypeRefund:
		return 1
	case grants.TypeReversal:
		return 2
	}
	return 0
}
