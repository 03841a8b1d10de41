package consumer

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// maxLinks is the most that the OpenTelemetry SDK keeps by default.
const maxLinks = 128

// trace starts the batch's span. A batch has many publishers, so it links to
// their sampled spans instead of having a parent.
func (l *lane) trace(ctx context.Context, b *batch) (context.Context, func(error)) {
	if l.opts.Tracer == nil {
		return ctx, func(error) {}
	}
	var links []trace.Link
	for _, m := range b.messages {
		if parent := m.Header.Get("traceparent"); parent != "" && len(links) < maxLinks {
			carrier := propagation.MapCarrier{"traceparent": parent, "tracestate": m.Header.Get("tracestate")}
			if link := trace.LinkFromContext(propagation.TraceContext{}.Extract(ctx, carrier)); link.SpanContext.IsSampled() {
				links = append(links, link)
			}
		}
	}
	ctx, span := l.opts.Tracer.Start(ctx, "settle "+string(l.name),
		trace.WithSpanKind(trace.SpanKindConsumer), trace.WithLinks(links...), trace.WithAttributes(
			attribute.String("messaging.system", "nats"),
			attribute.Int("messaging.batch.message_count", len(b.messages)),
			attribute.Int("grantworker.events", len(b.events))))
	return ctx, func(err error) {
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		span.End()
	}
}
