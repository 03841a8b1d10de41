package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/bsm/redislock"
	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// baseline is the usual design: for each message, lock its key, begin, select,
// insert, commit, unlock and ack.
func baseline(ctx context.Context) error {
	return perMessage(ctx, 32, purchase.key, func(tx pgx.Tx, p purchase) error {
		_, err := tx.Exec(ctx, insertPurchase, p.row()...)
		return err
	})
}

// itemLock is the usual flash sale: each order takes its item's one lock. Only
// one goroutine can work at a time, so more of them would only add polling.
func itemLock(ctx context.Context) error {
	itemKey := func(p purchase) string { return fmt.Sprint("item:", p.ItemID) }
	return perMessage(ctx, 4, itemKey, func(tx pgx.Tx, p purchase) error {
		taken, err := tx.Exec(ctx, `update stock set units = units - $1 where units >= $1`, p.Quantity)
		if err == nil && taken.RowsAffected() == 1 {
			_, err = tx.Exec(ctx, insertPurchase, p.row()...)
		}
		return err
	})
}

// perMessage calls grant, under a lock and in a transaction, for each purchase
// that has no row yet.
func perMessage(ctx context.Context, goroutines int, lockKey func(purchase) string, grant func(pgx.Tx, purchase) error) error {
	pool, err := connect(ctx, int32(goroutines))
	if err != nil {
		return err
	}
	redisOptions, err := redis.ParseURL(redisURL)
	if err != nil {
		return err
	}
	redisOptions.PoolSize, redisOptions.MinIdleConns = goroutines, goroutines
	locker := redislock.New(redis.NewClient(redisOptions))
	retry := &redislock.Options{RetryStrategy: redislock.LinearBackoff(time.Millisecond)}

	settle := func(msg jetstream.Msg) error {
		var p purchase
		if err := json.Unmarshal(msg.Data(), &p); err != nil {
			return err
		}
		lock, err := locker.Obtain(ctx, lockKey(p), 5*time.Minute, retry)
		if err != nil {
			return err
		}
		err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			var exists bool
			err := tx.QueryRow(ctx, `select exists (select from backpack where idempotent = $1)`, p.key()).Scan(&exists)
			if err != nil || exists {
				return err
			}
			return grant(tx, p)
		})
		if err = errors.Join(err, lock.Release(ctx)); err != nil {
			return err
		}
		return msg.Ack()
	}

	consumer, err := bindConsumer(ctx)
	if err != nil {
		return err
	}
	waiting := make(chan jetstream.Msg, goroutines)
	if _, err := consumer.Consume(func(msg jetstream.Msg) { waiting <- msg }); err != nil {
		return err
	}
	group, failed := errgroup.WithContext(ctx)
	for range goroutines {
		group.Go(func() error {
			for {
				if err := settle(<-waiting); err != nil {
					return err
				}
			}
		})
	}
	<-failed.Done()
	return context.Cause(failed)
}
