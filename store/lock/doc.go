// Package lock runs functions under named locks, within one process or across
// many through Redis.
//
// # Running under a lock
//
// Make one [Locker] with [NewLocal] or [NewRedis] and share it. [Do] takes all
// of its keys or none, runs the function, and releases them, also on a panic:
//
//	balance, err := lock.Do(ctx, locker, []string{"ada", "bob"}, lock.Within(time.Second), transfer)
//	if errors.Is(err, lock.ErrNotObtained) {
//		// transfer did not run
//	}
//
// [Wrap] declares the lock once, beside the function. [Locker.DoFree] is for
// batches: it takes the keys that are free and says which were not.
//
// # Re-entry
//
// The function's context holds its keys, so a call made with that context takes
// them again without waiting, and releases nothing early. Goroutines that share
// the context share its locks. The context ends when the function returns.
//
// The keys of one call are taken in a fixed order and cannot deadlock. Nested
// calls that add keys can, like nested mutexes: name all keys in the outer call,
// or bound the inner wait.
//
// # Transactions
//
// A lock released before the commit lets the next holder read the old rows.
// [Transact] does it in the right order: lock, begin, commit, unlock. Where the
// transaction begins first, open a [Scope] around it.
//
// # Redis
//
// A Redis lock is a lease, renewed while it is held. If the holder dies, its
// keys are free within one lease. If the lease is lost, the function's context
// is cancelled with the cause [ErrLeaseLost]. A paused process or a failover can
// still let two holders overlap, so keep what must never happen twice behind a
// database constraint. A program that does so can set
// [RedisOptions.BestEffort], and go on working while Redis is away.
package lock
