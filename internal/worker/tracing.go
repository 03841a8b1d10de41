package worker

import (
	"context"

	"go.opentelemetry.io/otel/trace"
)

// startTracing returns a nil tracer when traces are off.
func (w *Worker) startTracing(context.Context) (tracer trace.Tracer, stop func(), err error) {
	return nil, func() {}, nil
}
