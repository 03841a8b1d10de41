// Command peer runs one of the benchmark's other contenders, named by its
// argument. The wallet serves spends over HTTP. The others consume the durable
// "peer" of the stream GRANTS, and write the table backpack. The harness creates
// the consumer and the tables.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"runtime/debug"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const stream, durable = "GRANTS", "peer"

var (
	databaseURL = os.Getenv("GRANT_DATABASE_URL")
	natsURL     = os.Getenv("GRANT_NATS_URL")
	redisURL    = os.Getenv("GRANT_REDIS_URL")
)

var peers = map[string]func(context.Context) error{
	"baseline":     baseline,
	"item-lock":    itemLock,
	"wallet":       runWallet,
	"bento-insert": bento(bentoInsert),
	"bento-sql":    bento(bentoSQL),
}

func main() {
	if len(os.Args) != 2 || peers[os.Args[1]] == nil {
		log.Fatal("peer is started by bench; run `make bench`")
	}
	debug.SetGCPercent(400)
	log.Fatal(peers[os.Args[1]](context.Background()))
}

const insertPurchase = `insert into backpack (idempotent, uid, item_id, quantity) values ($1, $2, $3, $4) on conflict do nothing`

type purchase struct {
	OrderID  string      `json:"order_id"`
	UID      json.Number `json:"uid"`
	ItemID   int64       `json:"item_id"`
	Quantity int64       `json:"quantity"`
}

func (p purchase) key() string { return fmt.Sprintf("%d_3_%s", p.ItemID, p.OrderID) }

func (p purchase) row() []any { return []any{p.key(), p.UID.String(), p.ItemID, p.Quantity} }

// connect opens every connection at once, so that none is made while timed.
func connect(ctx context.Context, size int32) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(databaseURL)
	if err != nil {
		return nil, err
	}
	config.MaxConns = size
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	for range size {
		conn, err := pool.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		defer conn.Release()
	}
	return pool, nil
}

func bindConsumer(ctx context.Context) (jetstream.Consumer, error) {
	conn, err := nats.Connect(natsURL)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	return js.Consumer(ctx, stream, durable)
}
