package worker

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/version"
)

// traceFlushTimeout keeps a collector that is away from using up the grace period.
const traceFlushTimeout = 3 * time.Second

// startTracing returns a nil tracer when traces are off. The SDK reads the
// standard OTEL_ variables itself, except for those that choose an exporter.
func (w *Worker) startTracing(ctx context.Context) (tracer trace.Tracer, stop func(), err error) {
	if wanted, err := tracesWanted(); !wanted {
		return nil, func() {}, err
	}
	sometimes := rate.Sometimes{Interval: 30 * time.Second}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		sometimes.Do(func() { w.log.Warn("tracing failed; grants go on", "error", err) })
	}))
	exporter, err := newSpanExporter(ctx)
	if err != nil {
		return nil, nil, err
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "grantworker"), attribute.String("service.version", version.String())),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		otel.Handle(err) // what could be read is still there
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	return provider.Tracer("github.com/grantworker/grantworker/consumer"), func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), traceFlushTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			w.log.Warn("the last spans were not exported", "error", err)
		}
	}, nil
}

func tracesWanted() (bool, error) {
	switch exporter := otelSetting("OTEL_TRACES_EXPORTER"); {
	case exporter == "none", otelSetting("OTEL_SDK_DISABLED") == "true":
		return false, nil
	case exporter == "otlp":
		return true, nil
	case exporter == "":
		return otelSetting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != "" || otelSetting("OTEL_EXPORTER_OTLP_ENDPOINT") != "", nil
	default:
		return false, config.Mistakes{fmt.Sprintf("OTEL_TRACES_EXPORTER: %q must be otlp or none", exporter)}
	}
}

func newSpanExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	name := "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"
	if otelSetting(name) == "" {
		name = "OTEL_EXPORTER_OTLP_PROTOCOL"
	}
	switch protocol := cmp.Or(otelSetting(name), "http/protobuf"); protocol {
	case "http/protobuf", "http/json":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, config.Mistakes{fmt.Sprintf("%s: %q must be http/protobuf, http/json or grpc", name, protocol)}
	}
}

func otelSetting(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }
