package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	connections = 32
	// A step that is prime to the number of users visits them all, far apart.
	stride = 7919
)

// A call is the nth request of a load, and something its answer must contain.
type call func(n int) (method, path, body, answer string)

func readHealth(ctx context.Context, r *rig) (sample, error) {
	s, _, err := r.load(ctx, smallTable, func(int) (_, _, _, _ string) { return "GET", "/healthz", "", "" })
	return s, err
}

func readBackpacks(ctx context.Context, r *rig) (sample, error) {
	s, _, err := r.load(ctx, smallTable, func(n int) (_, _, _, _ string) {
		return "GET", "/v1/users/" + strconv.Itoa(preloadedUID(n, smallTable)) + "/backpack", "", `"remaining":10000`
	})
	return s, err
}

func spend(ctx context.Context, r *rig, grants int) (sample, error) {
	s, answered, err := r.load(ctx, grants, func(n int) (_, _, _, _ string) {
		return "POST", fmt.Sprintf("/v1/users/%d/items/%d/use", preloadedUID(n*stride, grants), gem), `{"quantity":1}`, ""
	})
	if err != nil {
		return sample{}, err
	}
	var spent int
	err = r.db.QueryRow(ctx, `select sum(quantity - remaining) from grantworker.user_backpack`).Scan(&spent)
	if err == nil && spent != answered {
		err = fmt.Errorf("%d spends were answered, but %d gems are gone", answered, spent)
	}
	return s, err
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

// load keeps a worker's API busy for -duration, after a warm-up that reaches
// every user of the small table. answered includes the warm-up.
func (r *rig) load(ctx context.Context, grants int, next call) (s sample, answered int, err error) {
	if err := r.createDatabase(ctx, grants, 0); err != nil {
		return sample{}, 0, err
	}
	if err := r.startReadyWorker(ctx); err != nil {
		return sample{}, 0, err
	}
	var count atomic.Int64
	while := func(more func() bool) error {
		group, ctx := errgroup.WithContext(ctx)
		for range connections {
			group.Go(func() error { return r.converse(ctx, &count, next, more) })
		}
		return group.Wait()
	}
	if err := while(func() bool { return count.Load() < 2*smallTable/grantsPerUser }); err != nil {
		return sample{}, 0, err
	}
	if err := r.quiesce(ctx); err != nil {
		return sample{}, 0, err
	}
	s, err = r.timed(ctx, "requests", func() (int, error) {
		before, began := count.Load(), time.Now()
		err := while(func() bool { return time.Since(began) < r.duration })
		return int(count.Load() - before), err
	})
	return s, int(count.Load()), err
}

// converse makes requests over one connection. It writes them by hand because
// http.Client costs more CPU than /healthz does, which would flatter the ratio.
func (r *rig) converse(ctx context.Context, count *atomic.Int64, next call, more func() bool) error {
	conn, err := net.Dial("tcp", r.httpAddr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	answers := bufio.NewReader(conn)
	for more() {
		n := int(count.Add(1))
		method, path, body, want := next(n)
		var extra string
		if body != "" {
			extra = fmt.Sprintf("Content-Type: application/json\r\nContent-Length: %d\r\nIdempotency-Key: bench-%d\r\n", len(body), n)
		}
		if _, err := fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n%s\r\n%s", method, path, r.httpAddr, r.token, extra, body); err != nil {
			return err
		}
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			return err
		}
		answer, err := bodyIfOK(response)
		_ = response.Body.Close()
		if err == nil {
			err = contains(answer, want)
		}
		if err != nil {
			return fmt.Errorf("%s %s: %w", method, path, err)
		}
	}
	return nil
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
