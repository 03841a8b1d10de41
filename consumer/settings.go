package consumer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/grants"
)

// ErrUnsafe means that a stream or consumer exists with settings that can lose
// events. The worker neither changes it nor runs on it.
var ErrUnsafe = errors.New("its settings can lose events")

const (
	// minimumNATS is the first minor version of NATS 2 that keeps the metadata which marks and binds a stream.
	minimumNATS = 10
	// minimumNATSForSources is the first in which a stream with sources can do without a duplicate window.
	minimumNATSForSources = 14
)

func refuse(what string, faults []string) error {
	if len(faults) == 0 {
		return nil
	}
	return natsError{fmt.Errorf("%s: %w: %s", what, ErrUnsafe, strings.Join(faults, "; "))}
}

// faults collects the rules that some settings break.
type faults []string

func (f *faults) unless(ok bool, rule string) {
	if !ok {
		*f = append(*f, rule)
	}
}

// natsSince reports whether the server that this replica talks to is 2.<minor>
// or later, and the one that leads the stream too, which says so from 2.11 on.
func (c *Consumer) natsSince(minor int, stream jetstream.StreamConfig) bool {
	return !slices.ContainsFunc([]string{c.conn.ConnectedServerVersion(), stream.Metadata["_nats.ver"]}, func(running string) bool {
		var major, second int
		_, err := fmt.Sscanf(running, "%d.%d", &major, &second)
		return err == nil && major <= 2 && second < minor
	})
}

func unsafeStream(c jetstream.StreamConfig) []string {
	var f faults
	f.unless(c.Storage == jetstream.FileStorage, "storage must be file")
	f.unless(c.PersistMode != jetstream.AsyncPersistMode, "persist_mode must not be async")
	f.unless(!c.NoAck, "no_ack must be off")
	return f
}

func (c *Consumer) unsafeResultStream(config jetstream.StreamConfig) []string {
	f := faults(unsafeStream(config))
	f.unless(config.Retention != jetstream.InterestPolicy, "retention must not be interest, which drops results while a listener is missing")
	f.unless(within(c.conn.MaxPayload(), int64(config.MaxMsgSize)) >= grants.MaxResultBytes,
		"max_msg_size and the server's max_payload must be at least 512 KiB, or results would stay in the outbox")
	return f
}

func (c *Consumer) unsafeEventStream(config jetstream.StreamConfig) []string {
	f := faults(unsafeEventLimits(config))
	if len(config.Sources) > 0 {
		f.unless(c.natsSince(minimumNATSForSources, config), fmt.Sprintf("a stream with sources needs NATS 2.%d or later, "+
			"since older servers drop what shares a Nats-Msg-Id, and some drop orders when the stream is full", minimumNATSForSources))
		f.unless(config.Duplicates == 0, "duplicate_window must be 0 in a stream with sources, since it drops a refund that has its order's Nats-Msg-Id")
	}
	return f
}

func unsafeEventLimits(c jetstream.StreamConfig) []string {
	f := faults(unsafeStream(c))
	f.unless(c.MaxAge == 0, "max_age must be unlimited, since it deletes events that nobody has settled")
	f.unless(c.Retention != jetstream.InterestPolicy, "retention must not be interest, which drops events while a consumer is missing")
	f.unless(c.Discard == jetstream.DiscardNew || c.MaxBytes <= 0 && c.MaxMsgs <= 0, "discard must be new when the stream has a size limit")
	f.unless(!c.AllowRollup && !c.AllowMsgTTL, "allow_rollup_hdrs and allow_msg_ttl must be off, since they let a publisher delete events")
	f.unless(c.MaxMsgsPerSubject <= 0 || c.DiscardNewPerSubject, "max_msgs_per_subject must be unlimited")
	return f
}

func unsafeConsumer(c jetstream.ConsumerConfig, covering string, pullBytes int) []string {
	var f faults
	filter := c.FilterSubject
	if len(c.FilterSubjects) == 1 {
		filter = c.FilterSubjects[0]
	}
	f.unless(filter == covering || filter == strings.TrimSuffix(covering, "*")+">", "filter_subject must be "+covering)
	f.unless(c.AckPolicy == jetstream.AckExplicitPolicy, "ack_policy must be explicit")
	f.unless(c.MaxDeliver <= 0, "max_deliver must be unlimited")
	f.unless(c.DeliverPolicy == jetstream.DeliverAllPolicy, "deliver_policy must be all")
	f.unless(len(c.BackOff) == 0, "backoff must be unset, since it replaces ack_wait")
	f.unless(!c.MemoryStorage, "mem_storage must be off")
	f.unless(!c.HeadersOnly, "headers_only must be off")
	f.unless(len(c.PriorityGroups) == 0, "priority_groups must be unset")
	f.unless(within(pullBytes, c.MaxRequestMaxBytes) == pullBytes, fmt.Sprintf("max_bytes of a pull must be unlimited or at least %d", pullBytes))
	return f
}
