package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A step does one thing as a user would, checks the answer, and returns how long that took.
type step func(context.Context, *surveyor) (time.Duration, error)

// fill gives a step's text the ids of this call. {order} is an earlier order of
// {uid}, {new} a UUID that nothing has used, and {n} a number.
func (s *surveyor) fill(text string) string {
	earlier := s.call * stride % s.grants
	return strings.NewReplacer(
		"{n}", strconv.Itoa(s.call), "{new}", orderUUID(-s.call), "{token}", s.token, "{file}", s.file(),
		"{order}", orderUUID(earlier), "{uid}", strconv.Itoa(preloadedUID(earlier, s.grants)),
		"{soon}", time.Now().Add(20*time.Millisecond).Format(time.RFC3339Nano),
	).Replace(text)
}

func (s *surveyor) file() string { return filepath.Join(s.scratch, "input") }

// after runs the steps in turn, and times only the last.
func after(steps ...step) step {
	return func(ctx context.Context, s *surveyor) (took time.Duration, err error) {
		for _, next := range steps {
			if took, err = next(ctx, s); err != nil {
				break
			}
		}
		return took, err
	}
}

// then times the first step, and runs the second to check or undo it.
func then(first, second step) step {
	return func(ctx context.Context, s *surveyor) (time.Duration, error) {
		took, err := first(ctx, s)
		if err == nil {
			_, err = second(ctx, s)
		}
		return took, err
	}
}

// file writes {file} for a step.
func file(content string, next step) step {
	return func(ctx context.Context, s *surveyor) (time.Duration, error) {
		if err := os.WriteFile(s.file(), []byte(s.fill(content)), 0o600); err != nil {
			return 0, err
		}
		return next(ctx, s)
	}
}

// shell runs a command, which must succeed and print want.
func shell(line, want string) step {
	return func(ctx context.Context, s *surveyor) (time.Duration, error) {
		words := strings.Fields(line)
		for i := range words {
			words[i] = s.fill(words[i])
		}
		began := time.Now()
		done, err := s.command(ctx, runDatabase, words[0], words[1:]...)
		if err == nil {
			err = contains([]byte(done.output), s.fill(want))
		}
		return time.Since(began), err
	}
}

// ask makes a request, such as "GET /healthz", whose answer must be a 2xx that contains want.
func ask(line, body, want string) step {
	return func(ctx context.Context, s *surveyor) (time.Duration, error) {
		method, path, _ := strings.Cut(s.fill(line), " ")
		request, err := http.NewRequestWithContext(ctx, method, "http://"+s.httpAddr+path, strings.NewReader(s.fill(body)))
		if err != nil {
			return 0, err
		}
		request.Header.Set("Authorization", "Bearer "+s.token)
		request.Header.Set("Idempotency-Key", s.fill("{new}"))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded") // The API takes any body for JSON.
		began := time.Now()
		response, err := s.browser.Do(request)
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		answer, err := bodyIfOK(response)
		took := time.Since(began)
		if err == nil {
			err = contains(answer, s.fill(want))
		}
		return took, err
	}
}

func get(path, want string) step { return ask("GET "+path, "", want) }

// event times an event from its publishing to its ack. Its receipt must then have the outcome.
func event(kind, body, receipt, outcome string) step {
	return then(func(ctx context.Context, s *surveyor) (time.Duration, error) {
		began := time.Now()
		stored, err := s.js.Publish(ctx, "grants.live."+kind, []byte(s.fill(body)))
		if err != nil {
			return 0, err
		}
		err = poll(ctx, 100*time.Microsecond, func() (bool, error) {
			info, err := s.consumerInfo(ctx, "live")
			return info.AckFloor.Stream >= stored.Sequence, err
		})
		return time.Since(began), err
	}, get("/v1/receipts/"+receipt, outcome))
}

// eventually times a step that fails until the worker has caught up.
func eventually(try step) step {
	return func(ctx context.Context, s *surveyor) (_ time.Duration, err error) {
		for began := time.Now(); time.Since(began) < time.Minute && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if _, err = try(ctx, s); err == nil {
				return time.Since(began), nil
			}
		}
		return 0, err
	}
}

// onParked parks an order of an unknown item, and gives its id to a step.
func onParked(next func(id string) step) step {
	park := event("purchase", `{"order_id":"{new}","uid":{uid},"item_id":999}`, "purchase/{new}", "unknown_item")
	return after(park, func(ctx context.Context, s *surveyor) (time.Duration, error) {
		var id int64
		if err := s.db.QueryRow(ctx, `select last_value from grantworker.parked_events_id_seq`).Scan(&id); err != nil {
			return 0, err
		}
		return next(fmt.Sprint(id))(ctx, s)
	})
}

// slowestDuring repeats a step for as long as another runs, and returns its longest time.
func slowestDuring(background, repeated step) step {
	return func(ctx context.Context, s *surveyor) (slowest time.Duration, _ error) {
		group, ctx := errgroup.WithContext(ctx)
		running, done := context.WithCancel(ctx)
		other := *s
		group.Go(func() error {
			defer done()
			_, err := background(ctx, &other)
			return err
		})
		group.Go(func() error {
			for ; running.Err() == nil; time.Sleep(5 * time.Millisecond) {
				s.call++
				took, err := repeated(ctx, s)
				if slowest = max(slowest, took); err != nil {
					return err
				}
			}
			return nil
		})
		err := group.Wait()
		return slowest, err
	}
}
