package cache_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/grantworker/grantworker/store/cache"
)

func Example() {
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379", ContextTimeoutEnabled: true})
	defer client.Close()
	backpacks := cache.New(client, cache.Options{Namespace: "shop"})
	ctx := context.Background()

	backpack, err := backpacks.Get(ctx, "20001", func(context.Context) ([]byte, error) {
		return []byte(`{"items":[]}`), nil // query the database here
	})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Printf("%s\n", backpack)

	// After a commit that changes it, and before anyone is told:
	backpacks.Invalidate(ctx, "20001")
}

func ExampleCache_Get_withoutRedis() {
	var backpacks *cache.Cache
	backpack, err := backpacks.Get(context.Background(), "20001", func(context.Context) ([]byte, error) {
		return []byte("from the database"), nil
	})
	fmt.Println(string(backpack), err)
	// Output: from the database <nil>
}
