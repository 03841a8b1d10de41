package consumer

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/grants"
)

// ErrUnsafe means that a stream or consumer exists with settings that can lose
// events. The worker neither changes it nor runs on it.
var ErrUnsafe = errors.New("its settings can lose events")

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

func unsafeStream(c jetstream.StreamConfig) []string {
	var f faults
	f.unless(c.Storage == jetstream.FileStorage, "storage must be file")
	f.unless(c.PersistMode != jetstream.AsyncPersistMode, "persist_mode must not be async")
	f.unless(!c.NoAck, "no_ack must be off")
	return f
}

func (c *Consumer) unsafeResultStream(config jetstream.StreamConfig) []string {
	f := faults(unsafeStream(config))
	f.unless(within(c.conn.MaxPayload(), int64(config.MaxMsgSize)) >= grants.MaxResultBytes,
		"max_msg_size and the server's max_payload must be at least 512 KiB, or results would stay in the outbox")
	return f
}

func unsafeEventStream(c jetstream.StreamConfig) []string {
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
