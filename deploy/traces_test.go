package deploy_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
)

// collector keeps what it is sent, over either protocol.
type collector struct {
	otlp.UnimplementedTraceServiceServer
	urls map[string]string

	mu       sync.Mutex
	received otlp.ExportTraceServiceRequest
}

func (c *collector) Export(_ context.Context, request *otlp.ExportTraceServiceRequest) (*otlp.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	proto.Merge(&c.received, request)
	return &otlp.ExportTraceServiceResponse{}, nil
}

func (c *collector) all() *otlp.ExportTraceServiceRequest {
	c.mu.Lock()
	defer c.mu.Unlock()
	return proto.CloneOf(&c.received)
}

func startCollector(t *testing.T) *collector {
	c := new(collector)
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request otlp.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "/v1/traces", r.URL.Path)
		assert.NoError(t, proto.Unmarshal(body, &request))
		_, _ = c.Export(r.Context(), &request)
	}))
	t.Cleanup(web.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	rpc := grpc.NewServer()
	otlp.RegisterTraceServiceServer(rpc, c)
	go func() { _ = rpc.Serve(listener) }()
	t.Cleanup(rpc.Stop)
	c.urls = map[string]string{"": web.URL, "grpc": "http://" + listener.Addr().String()}
	return c
}

func TestTraces(t *testing.T) {
	t.Parallel()
	otel.SetTextMapPropagator(propagation.TraceContext{})
	f := fleettest.New(t, "")
	shop, err := client.New(f.Conn, client.Options{Namespace: f.Namespace})
	require.NoError(t, err)
	ctx, checkout := sdktrace.NewTracerProvider().Tracer("shop").Start(patient(t), "checkout")
	defer checkout.End()
	// settle takes one traced purchase through a worker, and stops that.
	settle := func(t *testing.T, env settings) {
		// With this delay, only the flush on stop exports anything.
		worker := startWorker(t, with(f.Settings, env, settings{"OTEL_BSP_SCHEDULE_DELAY": "3600000"}))
		require.NoError(t, shop.Publish(ctx, client.Purchase{OrderID: t.Name(), UID: "1", Items: []client.Item{{ID: 1}}}))
		f.AwaitRows("select outcome from grantworker.receipts where business_id = '"+t.Name()+"'", "granted")
		require.NoError(t, worker.stop())
	}

	for name, protocol := range map[string]string{"http": "", "grpc": "grpc"} {
		t.Run(name, func(t *testing.T) {
			c := startCollector(t)
			settle(t, settings{
				"OTEL_EXPORTER_OTLP_ENDPOINT": c.urls[protocol], "OTEL_EXPORTER_OTLP_PROTOCOL": protocol, "OTEL_SERVICE_NAME": "grants-eu",
			})
			received := c.all().GetResourceSpans()
			require.Len(t, received, 1)
			require.Contains(t, received[0].GetResource().String(), "grants-eu")
			batch := received[0].GetScopeSpans()[0].GetSpans()[0]
			require.Equal(t, "settle live", batch.GetName())
			require.Len(t, batch.GetLinks(), 1)
			traceID, spanID := checkout.SpanContext().TraceID(), checkout.SpanContext().SpanID()
			require.Equal(t, traceID[:], batch.GetLinks()[0].GetTraceId())
			require.Equal(t, spanID[:], batch.GetLinks()[0].GetSpanId())
		})
	}
	t.Run("turned off", func(t *testing.T) {
		c := startCollector(t)
		settle(t, settings{"OTEL_EXPORTER_OTLP_ENDPOINT": c.urls[""], "OTEL_TRACES_EXPORTER": "none"})
		require.Empty(t, c.all().GetResourceSpans())
	})
	t.Run("a failing collector holds up nothing", func(t *testing.T) {
		failing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
		defer failing.Close()
		settle(t, settings{"OTEL_EXPORTER_OTLP_ENDPOINT": failing.URL})
	})
	t.Run("an unknown exporter is named", func(t *testing.T) {
		output := runFailing(t, with(f.Settings, settings{"OTEL_TRACES_EXPORTER": "zipkin"}), "grantworker", "run")
		require.Contains(t, output, `OTEL_TRACES_EXPORTER: "zipkin" must be otlp or none`)
	})
}
