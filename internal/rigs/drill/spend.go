package drill

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

const spendEvery = 100 * time.Millisecond

// spend uses items, buys them and changes names, one request at a time, until the faults are over.
func (d *drill) spend(ctx context.Context, spender int) error {
	random := rand.New(rand.NewPCG(d.report.Seed, uint64(4+spender)))
	for n := 0; d.finish.Load() != 0 && backoff.Sleep(ctx, spendEvery); n++ {
		if err := d.request(ctx, workload.NewRequest(random, spender, n), random); err != nil {
			return err
		}
	}
	return nil
}

// request gets a request its answer, and records it.
func (d *drill) request(ctx context.Context, r workload.Request, random *rand.Rand) error {
	err := d.ask(ctx, &r, random.IntN(replicas))
	if first := r; err == nil && random.IntN(5) == 0 {
		// As a caller would whose answer was lost on the way.
		if err = d.ask(ctx, &r, random.IntN(replicas)); err == nil && r != first {
			err = fmt.Errorf("a request was answered as %+v, and its repeat as %+v", first, r)
		}
	}
	d.record(func(*Report) { d.requests = append(d.requests, r) })
	return err
}

// ask goes from worker to worker until one has an answer.
func (d *drill) ask(ctx context.Context, r *workload.Request, worker int) error {
	path, body := r.HTTP()
	return await(ctx, "an answer to "+r.Key, func(ctx context.Context) error {
		worker = (worker + 1) % replicas
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.workers[worker].url+path, strings.NewReader(body))
		if err != nil {
			return err
		}
		request.Header = http.Header{"Authorization": {"Bearer " + d.token}, "Content-Type": {"application/json"}, "Idempotency-Key": {r.Key}}
		response, err := httpClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		if err != nil {
			return err
		}
		switch response.StatusCode {
		case http.StatusOK:
			r.Answer = workload.Done
		case http.StatusConflict:
			var problem struct {
				Code string `json:"code"`
			}
			err = json.Unmarshal(text, &problem)
			r.Answer, r.Denial = workload.Declined, problem.Code
		default:
			return fmt.Errorf("%s: %s", response.Status, text)
		}
		return err
	})
}
