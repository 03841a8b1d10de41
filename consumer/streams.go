package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
)

// ErrUnsafe means that a stream or consumer exists with settings that can lose
// events. The worker neither changes it nor runs on it.
var ErrUnsafe = errors.New("its settings can lose events")

// ownedKey is the metadata that marks a stream as created by a worker. Only such
// a stream is trimmed.
const ownedKey = "grantworker.owned"

// declareLane creates what the lane needs if it is absent, and validates it.
// It never updates: that would undo an operator's settings.
func (c *Consumer) declareLane(ctx context.Context, lane client.Lane) (jetstream.ConsumerConfig, error) {
	ns := c.opts.Namespace
	if _, err := c.declareResults(ctx); err != nil {
		return jetstream.ConsumerConfig{}, err
	}
	stream, err := c.declareStream(ctx, unsafeEventStream, jetstream.StreamConfig{
		Name:        ns.Stream(),
		Description: "Events for grantworker",
		Subjects:    []string{ns.Subject(client.Live, "*"), ns.Subject(client.Bulk, "*")},
		MaxBytes:    c.opts.StreamMaxBytes,
		Discard:     jetstream.DiscardNew, // when full, refuse publishers rather than drop events
	})
	if err != nil {
		return jetstream.ConsumerConfig{}, err
	}

	c.declaring.Lock()
	defer c.declaring.Unlock()
	name, filter := "consumer "+lane.Consumer(), ns.Subject(lane, "*")
	if slices.ContainsFunc(stream.CachedInfo().Config.Subjects, func(s string) bool { return strings.HasSuffix(s, ">") }) {
		filter = ns.Subject(lane, ">") // or a subject with further tokens would be stored and never read
	}
	consumer, err := lookUp(ctx, c, stream.Consumer, lane.Consumer())
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable:       lane.Consumer(),
			FilterSubject: filter,
			AckPolicy:     jetstream.AckExplicitPolicy,
			AckWait:       c.opts.AckWait,
			MaxDeliver:    -1,
			MaxAckPending: c.opts.MaxAckPending,
		})
	}
	if errors.Is(err, jetstream.ErrNotPullConsumer) {
		return jetstream.ConsumerConfig{}, refuse(name, []string{"it must be a pull consumer"})
	}
	if err != nil {
		return jetstream.ConsumerConfig{}, natsError{fmt.Errorf("%s: %w", name, err)}
	}
	config := consumer.CachedInfo().Config
	return config, refuse(name, c.unsafeConsumer(config, filter))
}

func (c *Consumer) declareResults(ctx context.Context) (jetstream.Stream, error) {
	return c.declareStream(ctx, c.unsafeResultStream, jetstream.StreamConfig{
		Name:        c.opts.Namespace.ResultStream(),
		Description: "What became of grantworker's events",
		Subjects:    []string{c.opts.Namespace.ResultSubject("*", "*")},
		MaxAge:      c.opts.ResultsMaxAge,
		Duplicates:  min(2*time.Minute, c.opts.ResultsMaxAge),
	})
}

func (c *Consumer) declareStream(ctx context.Context, unsafe func(jetstream.StreamConfig) []string, config jetstream.StreamConfig) (jetstream.Stream, error) {
	if !c.conn.IsConnected() {
		return nil, natsError{c.notConnected()}
	}
	c.declaring.Lock()
	defer c.declaring.Unlock()
	stream, err := lookUp(ctx, c, c.js.Stream, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		config.Storage, config.Replicas, config.Metadata = jetstream.FileStorage, c.opts.StreamReplicas, map[string]string{ownedKey: "true"}
		if stream, err = c.js.CreateStream(ctx, config); errors.As(err, new(*jetstream.APIError)) {
			err = fmt.Errorf("%w (check GRANT_STREAM_MAX_BYTES and GRANT_STREAM_REPLICAS against the server's limits)", err)
		}
	}
	if err != nil {
		return nil, natsError{fmt.Errorf("stream %s: %w", config.Name, err)}
	}
	return stream, refuse("stream "+config.Name, unsafe(stream.CachedInfo().Config))
}

// lookUp gives up early, because a request that is sent while NATS elects a leader
// is never answered, and the lane stands still until it is sent again.
func lookUp[T any](ctx context.Context, c *Consumer, find func(context.Context, string) (T, error), name string) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout/4)
	defer cancel()
	return find(ctx, name)
}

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

func (c *Consumer) unsafeConsumer(config jetstream.ConsumerConfig, covering string) []string {
	f := faults(unsafeDelivery(config, covering))
	needed := pullBudget(c.conn)
	f.unless(within(needed, config.MaxRequestMaxBytes) == needed, fmt.Sprintf("max_bytes of a pull must be unlimited or at least %d", needed))
	return f
}

func unsafeDelivery(c jetstream.ConsumerConfig, covering string) []string {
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
	return f
}
