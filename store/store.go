package store

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/cache"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
	"github.com/grantworker/grantworker/store/lock"
)

// Options configure a [Store]. The zero value suits a short-lived command.
type Options struct {
	// Locker keeps replicas from doing the same work at once. No guarantee
	// rests on it. The default locks within this process.
	Locker *lock.Locker
	// Cache holds backpack reads under the user's id. Nil means none.
	Cache *cache.Cache
	// Timeout bounds each short transaction, in the client and in the server.
	// The default is 3 s.
	Timeout time.Duration
	// Retries is how often, at most, a batch that lost a race is tried again beside the
	// others, before it runs alone. The default is 2.
	Retries int
	// ReadOnly accepts a standby, or a role whose transactions cannot write.
	ReadOnly bool
}

// Store is a pool of connections to the grantworker schema. It is safe for
// concurrent use.
type Store struct {
	// DB is for the packages under this one.
	DB      *pg.DB
	locker  *lock.Locker
	retries int
	// searchTime is how long to go on looking for the events that a lock blocks.
	searchTime time.Duration
	pace       pace
	guesser    *ledger.Guesser
	crowd      crowd

	// The API's writes go through these, which bounds the connections that they take.
	requests *queue[decide.Request, decide.Answer]
	events   *queue[grants.Event, grants.Verdict]
	wearing  *semaphore.Weighted

	outboxReady chan struct{}
	// announced holds the latest messages that this store wrote, each in the slot of its row number.
	announced [1024]atomic.Pointer[outboxID]
}

// Open prepares a pool without connecting, so it succeeds while Postgres is away.
func Open(config *pgxpool.Config, opts Options) (*Store, error) {
	db, err := pg.Open(config, opts.Cache, cmp.Or(opts.Timeout, 3*time.Second), opts.ReadOnly)
	s := &Store{DB: db, locker: opts.Locker, retries: cmp.Or(opts.Retries, 2), guesser: ledger.NewGuesser(), outboxReady: make(chan struct{}, 1)}
	s.searchTime, s.crowd.turn = db.Timeout, semaphore.NewWeighted(1)
	if s.locker == nil {
		s.locker = lock.NewLocal(lock.LocalOptions{})
	}
	// However many callers are blocked, most of the pool is left to the lanes.
	share := max(1, int(config.MaxConns)/8)
	s.requests = newQueue(share, s.answerRequests, func(a decide.Answer) bool { return a.Waiting })
	s.events = newQueue(share, s.settleFresh, func(v grants.Verdict) bool { return v.Outcome == grants.Waiting })
	s.wearing = semaphore.NewWeighted(int64(share))
	return s, err
}

// Close closes the pool, after the transactions under way.
func (s *Store) Close() { s.DB.Pool.Close() }

// Server names the database, without credentials.
func (s *Store) Server() string {
	c := s.DB.Pool.Config().ConnConfig
	return "postgres://" + net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))) + "/" + c.Database
}

// Rules returns the current rules, or [ErrNoCatalog].
func (s *Store) Rules(ctx context.Context) (rules *catalog.Rules, err error) {
	err = s.DB.RunWithRules(ctx, pg.Options{Access: pg.Snapshot}, func(t *pg.Tx) error {
		rules = t.Rules
		return nil
	})
	return rules, err
}

// Prepare loads what every batch needs, so that the first does not wait for it: the
// rules and the erased users. Without a catalog it returns [ErrNoCatalog].
func (s *Store) Prepare(ctx context.Context) error {
	return s.DB.RunWithRules(ctx, pg.Options{Access: pg.Snapshot}, func(t *pg.Tx) error {
		_, err := t.Erased()
		return err
	})
}

// KnownRules returns the rules as of the last transaction, without asking
// Postgres. They are empty before the first.
func (s *Store) KnownRules() *catalog.Rules { return s.DB.KnownRules() }

// EndStalledSessions frees the locks of replicas that froze or were cut off halfway
// through a transaction. Call it after a failure, which they may have caused.
func (s *Store) EndStalledSessions(ctx context.Context) error { return s.DB.EndStalledSessions(ctx) }
