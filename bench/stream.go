package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// createStream makes the stream and its consumers, and leaves nothing consuming.
// grantworker makes its own.
func (r *rig) createStream(ctx context.Context) error {
	if !r.isPeer() {
		defer r.stopWorkers()
		return r.startReadyWorker(ctx)
	}
	s, err := r.js.CreateStream(ctx, jetstream.StreamConfig{Name: stream, Subjects: []string{"grants.live.>", "grants.bulk.>"}, Replicas: len(r.nats)})
	if err != nil {
		return err
	}
	config := jetstream.ConsumerConfig{Durable: "peer", FilterSubject: "grants.live.>", AckWait: 5 * time.Minute, MaxAckPending: 10_000}
	if r.trial.who.push {
		config.DeliverSubject = "deliver.peer"
		_, err = s.CreatePushConsumer(ctx, config)
	} else {
		_, err = s.CreateConsumer(ctx, config)
	}
	return err
}

// consumerInfo asks the server directly, since the client has one call for pull
// consumers and another for push consumers.
func (r *rig) consumerInfo(ctx context.Context, lane string) (jetstream.ConsumerInfo, error) {
	name := "grantworker-" + lane
	if r.isPeer() {
		name = "peer"
	}
	var answer struct {
		jetstream.ConsumerInfo
		Error *jetstream.APIError `json:"error"`
	}
	reply, err := r.js.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"CONSUMER.INFO."+stream+"."+name, nil)
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	if err == nil && answer.Error != nil {
		err = answer.Error
	}
	return answer.ConsumerInfo, err
}

// publish returns once the stream has confirmed every message of w.
func (r *rig) publish(ctx context.Context, w *workload) error {
	var sent []jetstream.PubAckFuture
	for _, message := range w.messages() {
		future, err := r.js.PublishAsync(w.subject(), message, jetstream.WithStallWait(time.Minute))
		if err != nil {
			return err
		}
		sent = append(sent, future)
	}
	return confirmed(ctx, sent)
}

func confirmed(ctx context.Context, sent []jetstream.PubAckFuture) error {
	for _, future := range sent {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			return fmt.Errorf("publish: %w", err)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// awaitDrained returns when all of the lane's messages are acked and, for
// grantworker, all their results are published.
func (r *rig) awaitDrained(ctx context.Context, lane string) error {
	// A consumer hears of a message a moment after its publisher does, and looks drained until then.
	events, err := r.js.Stream(ctx, stream)
	if err != nil {
		return err
	}
	last, err := events.GetLastMsgForSubject(ctx, "grants."+lane+".>")
	if err != nil {
		return err
	}
	return poll(ctx, pollEvery, func() (done bool, err error) {
		info, err := r.consumerInfo(ctx, lane)
		done = err == nil && info.Delivered.Stream >= last.Sequence && info.NumPending == 0 && info.NumAckPending == 0
		if done && !r.isPeer() {
			err = r.db.QueryRow(ctx, `select not exists (select from grantworker.outbox)`).Scan(&done)
		}
		return done, err
	})
}

// deliver publishes w, and waits for the running worker to settle it.
func (r *rig) deliver(ctx context.Context, w *workload) error {
	if err := r.publish(ctx, w); err != nil {
		return err
	}
	return r.awaitDrained(ctx, w.lane)
}

// settleBacklog lets a worker drain the lane, untimed.
func (r *rig) settleBacklog(ctx context.Context, lane string) error {
	defer r.stopWorkers()
	if err := r.startWorkers(1); err != nil {
		return err
	}
	return r.awaitDrained(ctx, lane)
}
