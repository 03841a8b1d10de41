package worker

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/grantworker/grantworker/consumer"
	"github.com/grantworker/grantworker/internal/version"
)

func (w *Worker) registerMetrics() {
	w.registry.MustRegister(backlog{w}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	flag := func(name, help string, labels prometheus.Labels, value func() bool) {
		promauto.With(w.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 {
			if value() {
				return 1
			}
			return 0
		})
	}
	flag("grantworker_build_info", "Always 1; the label has the version.", prometheus.Labels{"version": version.String()}, func() bool { return true })
	flag("grantworker_degraded", "1 while Redis is configured but away.", nil, func() bool { return w.redisProblem() != nil })
	for _, server := range []consumer.Server{consumer.Postgres, consumer.NATS} {
		flag("grantworker_server_up", "0 while this server keeps the replica from settling events.",
			prometheus.Labels{"server": string(server)}, func() bool { return w.consumer.Problems()[server] == nil })
	}
}
