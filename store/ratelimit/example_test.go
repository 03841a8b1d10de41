package ratelimit_test

import (
	"context"
	"fmt"
	"time"

	"github.com/grantworker/grantworker/store/ratelimit"
)

func ExampleLimiter_Try() {
	limiter := ratelimit.NewLocal() // or ratelimit.NewRedis
	twiceADay := ratelimit.Policy{Permits: 2, Interval: 24 * time.Hour}
	for range 3 {
		got, err := limiter.Try(context.Background(), "ada", twiceADay, 1)
		fmt.Println(got.Allowed, got.RetryAfter.Round(time.Hour), err)
	}
	// Output:
	// true 0s <nil>
	// true 0s <nil>
	// false 12h0m0s <nil>
}

func ExampleLimiter_Wait() {
	limiter := ratelimit.NewLocal()
	for _, batch := range []int{1000, 20} { // the second waits 20 ms
		err := limiter.Wait(context.Background(), "imports", ratelimit.PerSecond(1000), batch)
		fmt.Println(batch, err)
	}
	// Output:
	// 1000 <nil>
	// 20 <nil>
}
