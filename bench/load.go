package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// The warm-up is long enough to reach every user of the small table.
const warmUpRequests = 2 * smallTable / grantsPerUser

// A request is one call of the API, and something that its answer must contain.
type request struct{ method, path, body, want string }

// A load keeps some connections busy, each with one request at a time. With
// one connection its figure is the median time, and otherwise the rate.
type load struct {
	connections int
	next        func(n int) request
}

// measure runs the load for -duration, after a warm-up.
func (l load) measure(ctx context.Context, r *rig) (sample, error) {
	if err := l.send(ctx, r, warmUpRequests); err != nil {
		return sample{}, err
	}
	if err := r.quiesce(ctx); err != nil {
		return sample{}, err
	}
	var times []time.Duration
	s, err := r.timed(ctx, "requests", func() (_ int, err error) {
		began := time.Now()
		times, err = l.while(ctx, r, func(int) bool { return time.Since(began) < r.duration })
		return len(times), err
	})
	if err == nil && l.connections == 1 {
		s.value, s.unit = medianTime(times).Seconds()*1e6, "µs"
	}
	return s, err
}

// send makes exactly so many requests.
func (l load) send(ctx context.Context, r *rig, count int) error {
	last := int(r.requests.Load()) + count
	_, err := l.while(ctx, r, func(n int) bool { return n <= last })
	return err
}

// while makes requests until more refuses their numbers, and returns the time that each took.
func (l load) while(ctx context.Context, r *rig, more func(n int) bool) ([]time.Duration, error) {
	times := make([][]time.Duration, l.connections)
	group, ctx := errgroup.WithContext(ctx)
	for i := range times {
		group.Go(func() (err error) {
			times[i], err = l.converse(ctx, r, more)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(times...), err
}

// converse makes requests over one connection. It writes them by hand because
// http.Client costs more CPU than /healthz does, which would flatter the ratio.
func (l load) converse(ctx context.Context, r *rig, more func(n int) bool) (times []time.Duration, _ error) {
	conn, err := net.Dial("tcp", r.httpAddr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	answers := bufio.NewReader(conn)
	for {
		n := int(r.requests.Add(1))
		if !more(n) {
			return times, nil
		}
		q := l.next(n)
		var extra string
		if q.body != "" {
			extra = fmt.Sprintf("Content-Type: application/json\r\nContent-Length: %d\r\nIdempotency-Key: %s\r\n", len(q.body), orderUUID(n))
		}
		began := time.Now()
		_, err := fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n%s\r\n%s", q.method, q.path, r.httpAddr, r.token, extra, q.body)
		if err == nil {
			err = readAnswer(answers, q.want)
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", q.method, q.path, err)
		}
		times = append(times, time.Since(began))
	}
}

func readAnswer(answers *bufio.Reader, want string) error {
	response, err := http.ReadResponse(answers, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := bodyIfOK(response)
	if err != nil {
		return err
	}
	return contains(answer, want)
}

func medianTime(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
