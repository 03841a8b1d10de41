package lock_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/grantworker/grantworker/store/lock"
)

func ExampleDo() {
	locker := lock.NewLocal(lock.LocalOptions{}) // or lock.NewRedis
	balances := map[string]int{"ada": 10, "bob": 0}

	left, err := lock.Do(context.Background(), locker, []string{"ada", "bob"}, lock.Within(time.Second),
		func(context.Context) (int, error) {
			balances["ada"] -= 3
			balances["bob"] += 3
			return balances["ada"], nil
		})
	fmt.Println(left, err)
	// Output: 7 <nil>
}

func ExampleWrap() {
	locker := lock.NewLocal(lock.LocalOptions{})
	greet := lock.Wrap(locker, "user:", func(uid string) []string { return []string{uid} }, lock.Forever,
		func(_ context.Context, uid string) (string, error) { return "hello, " + uid, nil })

	fmt.Println(greet(context.Background(), "ada"))
	// Output: hello, ada <nil>
}

func ExampleScope() {
	locker := lock.NewLocal(lock.LocalOptions{})
	write := func(ctx context.Context) {
		_, err := lock.Do(ctx, locker, []string{"ada"}, lock.NoWait, func(context.Context) (bool, error) { return true, nil })
		fmt.Println("busy:", errors.Is(err, lock.ErrNotObtained))
	}

	inTransaction, end := lock.Scope(context.Background())
	write(inTransaction)
	write(context.Background()) // the first write has returned, but is not committed
	end()                       // after the commit
	write(context.Background())
	// Output:
	// busy: false
	// busy: true
	// busy: false
}

func ExampleTransact() {
	locker := lock.NewLocal(lock.LocalOptions{})
	// With pgx, begin is pool.Begin and the transaction is a pgx.Tx.
	begin := func(context.Context) (steps, error) {
		fmt.Println("begin")
		return func(_ context.Context, step string) error { _, err := fmt.Println(step); return err }, nil
	}

	fmt.Println(lock.Transact(context.Background(), locker, []string{"ada"}, lock.Forever, begin,
		func(context.Context, steps) (string, error) { return "renamed", nil }))
	// Output:
	// begin
	// commit
	// renamed <nil>
}

func ExampleLocker_DoFree() {
	locker := lock.NewLocal(lock.LocalOptions{})
	orders := []string{"A1", "A2", "A3"}
	settle := func(_ context.Context, got lock.Claim) error {
		for i, order := range orders {
			fmt.Println(order, "busy:", got.Busy(i))
		}
		return nil
	}

	// Someone else has A2.
	_, _ = lock.Do(context.Background(), locker, []string{"A2"}, lock.NoWait, func(context.Context) (bool, error) {
		return true, locker.DoFree(context.Background(), orders, settle)
	})
	// Output:
	// A1 busy: false
	// A2 busy: true
	// A3 busy: false
}
