package api

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// meter times the requests of each operation. Nothing that a caller sends becomes a label.
type meter struct{ seconds *prometheus.HistogramVec }

func newMeter(registry prometheus.Registerer) meter {
	return meter{promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "grantworker_api_request_seconds", Help: "Time taken to answer API requests.",
		Buckets: []float64{.001, .005, .025, .1, .5, 2.5},
	}, []string{"operation", "code"})}
}

func (m meter) timed(operation string, handle http.HandlerFunc) http.Handler {
	return promhttp.InstrumentHandlerDuration(m.seconds.MustCurryWith(prometheus.Labels{"operation": operation}), handle)
}
