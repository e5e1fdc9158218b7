package backend

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	"go.uber.org/zap"
)

// trace exports spans if OpenTelemetry's own variables name a collector.
func (b *Backend) trace(ctx context.Context, options *client.Options) error {
	disabled, _ := strconv.ParseBool(os.Getenv("OTEL_SDK_DISABLED"))
	if disabled || cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")) == "" {
		return nil
	}
	transport := otlptracehttp.NewClient()
	if cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL")) == "grpc" {
		transport = otlptracegrpc.NewClient()
	}
	exporter, err := otlptrace.New(ctx, transport)
	if err != nil {
		return fmt.Errorf("the OTEL_ variables %w: %w", ErrUnusable, err)
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "plait")), resource.WithFromEnv())
	if err != nil {
		return fmt.Errorf("the OTEL_ variables %w: %w", ErrUnusable, err)
	}
	log := b.options.Log
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("exporting spans", zap.Error(err)) }))
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	b.later(func() {
		flushing, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		if err := provider.Shutdown(flushing); err != nil {
			b.config.Notice("plait: some spans were not exported: " + err.Error())
		}
	})
	// Temporal's interceptor ties a run's spans, from any number of workers, into one trace.
	interceptor, err := opentelemetry.NewTracingInterceptor(opentelemetry.TracerOptions{
		Tracer: provider.Tracer("temporal"), DisableSignalTracing: true, DisableQueryTracing: true,
	})
	options.Interceptors = append(options.Interceptors, interceptor)
	b.options.Traces = provider
	b.options.TraceContent, _ = strconv.ParseBool(os.Getenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))
	return err
}
