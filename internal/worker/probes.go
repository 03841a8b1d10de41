package worker

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"net/http"

	"github.com/grantworker/grantworker/consumer"
)

// healthz depends on no server, or an outage would restart the fleet.
func healthz(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

// bareReadyz is for a load balancer. It gives no cause, since that may name hosts and roles.
func (w *Worker) bareReadyz(out http.ResponseWriter, r *http.Request) {
	if len(w.consumer.Problems()) > 0 {
		http.Error(out, "not ready", http.StatusServiceUnavailable)
		return
	}
	healthz(out, r)
}

// readiness has "ok" for each server, or what is wrong with it.
type readiness struct {
	Ready    bool   `json:"ready"`
	Postgres string `json:"postgres"`
	NATS     string `json:"nats"`
	Redis    string `json:"redis"`
}

func (w *Worker) readyz(out http.ResponseWriter, _ *http.Request) {
	problems := w.consumer.Problems()
	state := func(server consumer.Server) string {
		if err := problems[server]; err != nil {
			return "away: " + err.Error()
		}
		return "ok"
	}
	r := readiness{Ready: len(problems) == 0, Postgres: state(consumer.Postgres), NATS: state(consumer.NATS), Redis: "ok"}
	if w.redis == nil {
		r.Redis = "not configured"
	} else if err := w.redisProblem(); err != nil {
		r.Redis = "away: running degraded: " + err.Error()
	}
	out.Header().Set("Content-Type", "application/json")
	if !r.Ready {
		out.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.MarshalWrite(out, r, jsontext.AllowInvalidUTF8(true)) // the prober has gone
}
