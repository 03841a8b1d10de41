package main

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// One statement is one round trip and one commit. A repeated key fails the
// insert, which undoes the update.
const takeAndLog = `
with taken as (
	update balances set remaining = remaining - $4
	where uid = $2 and item_id = $3 and remaining >= $4
	returning remaining)
insert into spends (request_key, uid, item_id, quantity, remaining)
select $1, $2, $3, $4, remaining from taken
returning remaining`

const uniqueViolation = "23505"

var (
	errNotEnough = errors.New("the user has too few of the item")
	errKeyReused = errors.New("the Idempotency-Key belongs to another request")
)

// A wallet is the service that a team would write for spending alone.
type wallet struct {
	pool          *pgxpool.Pool
	authorization []byte
}

type spend struct {
	UID       string `json:"uid"`
	ItemID    int64  `json:"item_id"`
	Quantity  int64  `json:"quantity"`
	Remaining int64  `json:"remaining"`
}

func runWallet(ctx context.Context) error {
	var tokens []struct{ Token string }
	if err := json.Unmarshal([]byte(os.Getenv("GRANT_API_TOKENS")), &tokens); err != nil || len(tokens) != 1 {
		return errors.New("GRANT_API_TOKENS must list one token")
	}
	pool, err := connect(ctx, 16)
	if err != nil {
		return err
	}
	w := wallet{pool, []byte("Bearer " + tokens[0].Token)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /v1/users/{uid}/items/{item}/use", w.use)
	server := &http.Server{Addr: os.Getenv("GRANT_HTTP_ADDR"), Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	return server.ListenAndServe()
}

func (w wallet) use(out http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), w.authorization) != 1 {
		http.Error(out, "the token is wrong", http.StatusUnauthorized)
		return
	}
	var body struct{ Quantity int64 }
	bodyErr := json.NewDecoder(http.MaxBytesReader(out, r.Body, 1024)).Decode(&body)
	item, itemErr := strconv.ParseInt(r.PathValue("item"), 10, 64)
	key := r.Header.Get("Idempotency-Key")
	if bodyErr != nil || itemErr != nil || body.Quantity < 1 || key == "" {
		http.Error(out, "a spend needs an item, a quantity and an Idempotency-Key", http.StatusBadRequest)
		return
	}
	// The statement is left to finish if the client goes, which spares pgx from watching the context.
	done, err := w.take(context.WithoutCancel(r.Context()), key, spend{UID: r.PathValue("uid"), ItemID: item, Quantity: body.Quantity})
	switch {
	case errors.Is(err, errNotEnough):
		http.Error(out, err.Error(), http.StatusConflict)
	case errors.Is(err, errKeyReused):
		http.Error(out, err.Error(), http.StatusUnprocessableEntity)
	case err != nil:
		log.Print(err)
		http.Error(out, "try again with the same key", http.StatusServiceUnavailable)
	default:
		out.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(out).Encode(done)
	}
}

// take makes a spend, or returns the one that its key made before.
func (w wallet) take(ctx context.Context, key string, s spend) (spend, error) {
	err := w.pool.QueryRow(ctx, takeAndLog, key, s.UID, s.ItemID, s.Quantity).Scan(&s.Remaining)
	failure, _ := errors.AsType[*pgconn.PgError](err)
	repeated := failure != nil && failure.Code == uniqueViolation
	if !repeated && !errors.Is(err, pgx.ErrNoRows) {
		return s, err
	}
	// A repeat may also find too little left, because its first try took it.
	var same bool
	err = w.pool.QueryRow(ctx, `select remaining, (uid, item_id, quantity) = ($2, $3, $4) from spends where request_key = $1`,
		key, s.UID, s.ItemID, s.Quantity).Scan(&s.Remaining, &same)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return s, errNotEnough
	case err == nil && !same:
		return s, errKeyReused
	}
	return s, err
}
