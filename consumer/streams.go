package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/wire"
)

// declareEvents creates the stream of events if it is absent, and validates it. Nothing
// here is ever updated: that would undo an operator's settings.
func (c *Consumer) declareEvents(ctx context.Context) (jetstream.Stream, error) {
	ns := c.opts.Namespace
	return c.declareStream(ctx, c.unsafeEventStream, jetstream.StreamConfig{
		Name:        ns.Stream(),
		Description: "Events for grantworker",
		Subjects:    []string{ns.Subject(client.Live, "*"), ns.Subject(client.Bulk, "*")},
		MaxBytes:    c.opts.StreamMaxBytes,
		Discard:     jetstream.DiscardNew, // when full, refuse publishers rather than drop events
	})
}

func (c *Consumer) declareLane(ctx context.Context, stream jetstream.Stream, lane client.Lane) (jetstream.ConsumerConfig, error) {
	ns := c.opts.Namespace
	c.declaring.Lock()
	defer c.declaring.Unlock()
	name, filter := "consumer "+lane.Consumer(), ns.Subject(lane, "*")
	if slices.ContainsFunc(stream.CachedInfo().Config.Subjects, func(s string) bool { return strings.HasSuffix(s, ">") }) {
		filter = ns.Subject(lane, ">") // or a subject with further tokens would be stored and never read
	}
	consumer, err := c.lookUp(ctx, stream.Consumer, lane.Consumer())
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
	return config, refuse(name, unsafeConsumer(config, filter, pullBudget(c.conn)))
}

func (c *Consumer) declareResults(ctx context.Context) (jetstream.Stream, error) {
	return c.declareStream(ctx, c.unsafeResultStream, jetstream.StreamConfig{
		Name:        c.opts.Namespace.ResultStream(),
		Description: "What became of grantworker's events",
		Subjects:    []string{c.opts.Namespace.ResultSubject("*", "*")},
		MaxBytes:    c.opts.ResultsMaxBytes,
		Discard:     jetstream.DiscardNew, // when full, results wait in the outbox
	})
}

func (c *Consumer) declareStream(ctx context.Context, unsafe func(jetstream.StreamConfig) []string, config jetstream.StreamConfig) (jetstream.Stream, error) {
	if !c.conn.IsConnected() {
		return nil, natsError{c.notConnected()}
	}
	if !c.natsSince(minimumNATS, config) {
		return nil, refuse("NATS "+c.conn.ConnectedServerVersion(), []string{fmt.Sprintf("the server must be 2.%d or later", minimumNATS)})
	}
	c.declaring.Lock()
	defer c.declaring.Unlock()
	stream, err := c.lookUp(ctx, c.js.Stream, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if stream, err = c.createStream(ctx, config); errors.As(err, new(*jetstream.APIError)) {
			err = fmt.Errorf("%w (check GRANT_STREAM_MAX_BYTES, GRANT_RESULTS_MAX_BYTES and GRANT_STREAM_REPLICAS against the server's limits)", err)
		}
	}
	if err != nil {
		return nil, natsError{fmt.Errorf("stream %s: %w", config.Name, err)}
	}
	return stream, refuse("stream "+config.Name, unsafe(stream.CachedInfo().Config))
}

// notClustered is the code with which a single server refuses to replicate a stream.
const notClustered jetstream.ErrorCode = 10074

// createStream replicates wherever it can, unless the options give a number, so that no
// default leaves a cluster's events on one disk.
func (c *Consumer) createStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	config.Storage, config.Metadata = jetstream.FileStorage, map[string]string{wire.OwnedKey: "true"}
	// A leaf node does not show whether the streams' home is a cluster, so that is tried.
	if c.opts.StreamReplicas == 0 && (c.conn.ConnectedClusterName() != "" || c.opts.Domain != "") {
		config.Replicas = 3
		if stream, err := c.js.CreateStream(ctx, config); !errors.Is(err, &jetstream.APIError{ErrorCode: notClustered}) {
			return stream, err
		}
	}
	config.Replicas = max(c.opts.StreamReplicas, 1)
	return c.js.CreateStream(ctx, config)
}

// lookUp gives up early, because a request that is sent while NATS elects a leader
// is never answered, and the lane stands still until it is sent again.
func (c *Consumer) lookUp[T any](ctx context.Context, find func(context.Context, string) (T, error), name string) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout/4)
	defer cancel()
	return find(ctx, name)
}
