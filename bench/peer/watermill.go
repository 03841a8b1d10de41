package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/ThreeDotsLabs/watermill"
	wmjetstream "github.com/ThreeDotsLabs/watermill-nats/v2/pkg/jetstream"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/nats-io/nats.go/jetstream"
)

// runWatermill inserts one row for each message. A Watermill subscription hands
// over one message at a time, so its concurrency is the number of subscriptions.
func runWatermill(ctx context.Context) error {
	const subscriptions = 64
	pool, err := connect(ctx, subscriptions)
	if err != nil {
		return err
	}
	subscriber, err := wmjetstream.NewSubscriber(wmjetstream.SubscriberConfig{
		URL:                 natsURL,
		Logger:              watermill.NopLogger{},
		AckAsync:            true,
		ConsumeOptions:      []jetstream.PullConsumeOpt{jetstream.PullMaxMessages(100)},
		ResourceInitializer: wmjetstream.ExistingConsumer(func(_, _ string) jetstream.ConsumerConfig { return jetstream.ConsumerConfig{Name: durable} }, ""),
	})
	if err != nil {
		return err
	}
	router, err := message.NewRouter(message.RouterConfig{}, watermill.NopLogger{})
	if err != nil {
		return err
	}
	for i := range subscriptions {
		router.AddConsumerHandler(fmt.Sprint("grant-", i), stream, subscriber, func(msg *message.Message) error {
			var p purchase
			if err := json.Unmarshal(msg.Payload, &p); err != nil {
				return err
			}
			_, err := pool.Exec(ctx, insertPurchase, p.row()...)
			return err
		})
	}
	return router.Run(ctx)
}
