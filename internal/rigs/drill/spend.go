package drill

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

const (
	spenders   = 8
	spendEvery = 100 * time.Millisecond
	// names is small, so that users compete for them.
	names = 2 * workload.Regulars
)

// spend uses gems and changes names, one request at a time, until the faults are over.
func (d *drill) spend(ctx context.Context, spender int) error {
	random := rand.New(rand.NewPCG(d.report.Seed, uint64(3+spender)))
	for n := 0; d.finish.Load() != 0 && backoff.Sleep(ctx, spendEvery); n++ {
		r := workload.Request{Key: fmt.Sprintf("request-%d-%d", spender, n)}
		user := random.IntN(workload.Regulars)
		if random.IntN(4) == 0 {
			// Only one spender renames each user, so that the last name is known.
			user += spender - user%spenders
			r.Name, r.Item = fmt.Sprintf("hero %d", random.IntN(names)), workload.Item{ID: workload.RenameCard, Quantity: 1}
		} else {
			// Enough to draw on several rows, and at times more than there is.
			r.Item = workload.Item{ID: workload.Gem, Quantity: 1 + random.IntN(1<<random.IntN(12))}
		}
		r.UID = workload.User(user)
		err := d.ask(ctx, &r, random.IntN(replicas))
		if first := r.Answer; err == nil && first == workload.Done && random.IntN(5) == 0 {
			// As a caller would whose answer was lost on the way.
			if err = d.ask(ctx, &r, random.IntN(replicas)); err == nil && r.Answer != first {
				err = fmt.Errorf("request %s was done, and its repeat was declined", r.Key)
			}
		}
		d.record(func(*Report) { d.requests = append(d.requests, r) })
		if err != nil {
			return err
		}
	}
	return nil
}

// ask goes from worker to worker until one has an answer.
func (d *drill) ask(ctx context.Context, r *workload.Request, worker int) error {
	path, body := fmt.Sprintf("/items/%d/use", r.Item.ID), fmt.Sprintf(`{"quantity":%d}`, r.Item.Quantity)
	if r.Name != "" {
		path, body = "/name", fmt.Sprintf(`{"name":%q}`, r.Name)
	}
	return await(ctx, "an answer to "+r.Key, func(ctx context.Context) error {
		worker = (worker + 1) % replicas
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.workers[worker].url+"/v1/users/"+r.UID+path, strings.NewReader(body))
		if err != nil {
			return err
		}
		request.Header = http.Header{"Authorization": {"Bearer " + d.token}, "Content-Type": {"application/json"}, "Idempotency-Key": {r.Key}}
		response, err := httpClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		switch response.StatusCode {
		case http.StatusOK:
			r.Answer = workload.Done
		case http.StatusConflict:
			r.Answer = workload.Declined
		default:
			return fmt.Errorf("%s: %s", response.Status, text)
		}
		return nil
	})
}
