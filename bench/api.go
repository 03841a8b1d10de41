package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

const (
	usualConnections = 32
	// A step that is prime to the number of users visits them all, far apart.
	stride = 7919
)

func readHealth(ctx context.Context, r *rig) (sample, error) {
	return r.readSmallTable(ctx, func(int) request { return request{method: "GET", path: "/healthz"} })
}

func readCached(ctx context.Context, r *rig) (sample, error) {
	return r.readSmallTable(ctx, func(n int) request { return readBackpack(preloadedUID(n, smallTable), 10_000) })
}

func (r *rig) readSmallTable(ctx context.Context, next func(n int) request) (sample, error) {
	if err := r.serveDatabase(ctx, smallTable); err != nil {
		return sample{}, err
	}
	return load{usualConnections, next}.measure(ctx, r)
}

func readBackpack(uid, gems int) request {
	return request{method: "GET", path: "/v1/users/" + strconv.Itoa(uid) + "/backpack", want: `"remaining":` + strconv.Itoa(gems)}
}

// explain asks for orders and users in turn. Each answer is a new process, as it is for an operator.
func explain(ctx context.Context, r *rig, grants int) (sample, error) {
	if err := r.createDatabase(ctx, grants, 0); err != nil {
		return sample{}, err
	}
	if err := r.quiesce(ctx); err != nil {
		return sample{}, err
	}
	var cpu time.Duration
	s, err := r.timed(ctx, "commands", func() (n int, _ error) {
		for began := time.Now(); time.Since(began) < r.duration; n++ {
			i := n * stride % grants
			uid := preloadedUID(i, grants)
			question, want := []string{"explain", "--order", orderUUID(i)}, strconv.Itoa(uid)
			if n%2 == 1 {
				question, want = []string{"explain", "--uid", strconv.Itoa(uid)}, orderUUID(i)
			}
			done, err := r.command(ctx, runDatabase, "grantworker", question...)
			if err == nil {
				err = contains([]byte(done.output), want)
			}
			if err != nil {
				return n, err
			}
			cpu += done.cpu
		}
		return n, nil
	})
	s.cpu[contenderCPU] = cpu
	return s, err
}

func bodyIfOK(response *http.Response) ([]byte, error) {
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(body))
	}
	return body, err
}

func contains(answer []byte, want string) error {
	if !bytes.Contains(answer, []byte(want)) {
		return fmt.Errorf("the answer should contain %s:\n%s", want, answer)
	}
	return nil
}
