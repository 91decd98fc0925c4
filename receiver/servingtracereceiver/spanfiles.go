package servingtracereceiver

import (
	"context"
	"hash/maphash"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/otlpfile"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/unpack"
)

// hostKeys lists the attributes of a span's resource by which a role or a clock offset can name
// its server. vLLM names no host unless it is told to.
var hostKeys = []string{semconv.HostName, "k8s.pod.name", "hostname", "service.instance.id", semconv.ServiceName}

// spanFiles reads the request spans that the server itself made, for ReadOnce.
type spanFiles struct {
	config   *Config
	observer *observer
	// files counts those that held such a span, and hosts lists the names of their servers.
	files int
	hosts []string
	// seen holds a hash of each span's ids. It is all that grows with the files.
	seen map[uint64]struct{}
	seed maphash.Seed
}

func newSpanFiles(config *Config, observer *observer) *spanFiles {
	return &spanFiles{config: config, observer: observer, seen: map[uint64]struct{}{}, seed: maphash.MakeSeed()}
}

// read gives take each span of the files once, with the settings applied. It fails only if take does, or ctx is done.
func (s *spanFiles) read(ctx context.Context, paths []string, take func(ptrace.Traces) error) error {
	for _, path := range paths {
		if err := s.readFile(ctx, path, take); err != nil {
			return err
		}
	}
	return nil
}

func (s *spanFiles) readFile(ctx context.Context, path string, take func(ptrace.Traces) error) (takeErr error) {
	file, err := unpack.Open(ctx, path, nil)
	if err != nil {
		s.observer.FileSkipped(path, err)
		return nil
	}
	defer file.Close()
	filesBefore := s.files
	err = otlpfile.Read(file, otlpfile.Sink{
		Take: func(batch ptrace.Traces) error {
			s.files = filesBefore + 1
			if s.prepare(path, batch); batch.SpanCount() > 0 {
				takeErr = take(batch)
			}
			return takeErr
		},
		Skip: func(position int64, err error) { s.observer.RowSkipped(path, position, err) },
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil && takeErr == nil {
		s.observer.FileSkipped(path, err)
	}
	return takeErr
}

// prepare drops the spans that came before, and applies the settings.
func (s *spanFiles) prepare(path string, batch ptrace.Traces) {
	s.observer.Account(path, account.Used(account.Rows, float64(batch.SpanCount())))
	for _, rs := range batch.ResourceSpans().All() {
		resource := rs.Resource().Attributes()
		names := s.hostNames(resource)
		role, offset := settingOf(s.config.Roles, names), settingOf(s.config.ClockOffsets, names)
		if s.config.ServiceName != "" {
			resource.PutStr(semconv.ServiceName, s.config.ServiceName)
		}
		for _, scope := range rs.ScopeSpans().All() {
			scope.Spans().RemoveIf(func(span ptrace.Span) bool {
				otlpfile.SupplyIDs(span)
				if s.isRepeated(span) {
					return true
				}
				otlpfile.Offset(span, offset)
				otlpfile.SetRole(span, role)
				return false
			})
		}
	}
}

func (s *spanFiles) isRepeated(span ptrace.Span) bool {
	type identity struct {
		trace pcommon.TraceID
		span  pcommon.SpanID
	}
	hash := maphash.Comparable(s.seed, identity{span.TraceID(), span.SpanID()})
	_, repeated := s.seen[hash]
	s.seen[hash] = struct{}{}
	return repeated
}

// hostNames returns the names under which the settings may know a server, best first.
func (s *spanFiles) hostNames(resource pcommon.Map) (names []string) {
	const mostListed = 1000
	for _, key := range hostKeys {
		if name := semconv.Text(resource, key); name != "" {
			names = append(names, name)
			if len(s.hosts) < mostListed && !slices.Contains(s.hosts, name) {
				s.hosts = append(s.hosts, name)
			}
		}
	}
	return append(names, "*")
}

func settingOf[T string | time.Duration](settings map[string]T, names []string) (none T) {
	for _, name := range names {
		if value, set := settings[name]; set {
			return value
		}
	}
	return none
}
