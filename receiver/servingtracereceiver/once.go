package servingtracereceiver

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/handoff"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/follow"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/format"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/intake"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/otlpfile"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/torch"
)

// ErrNoRecording means that the paths hold no rows of a supported engine.
var ErrNoRecording = errors.New("found no recording to read")

// Once adjusts ReadOnce.
type Once struct {
	// ShiftToNow moves the recording so that it ends at the present.
	ShiftToNow bool
	// Progress, if set, is called after each batch.
	Progress func(Reading)
	// Stdin is what the path "-" reads.
	Stdin io.Reader
	// Choose, if set, narrows the reading to a part of the input. Its error ends the reading.
	Choose func(Survey) (Part, error)
	// Enough, if set, is asked after each batch whether to pass over the rest of a run. The watermark is not shifted.
	Enough func(instance string, watermark int64) bool
}

// Reading says how far ReadOnce came.
type Reading struct {
	Files int
	// FilesLost counts the paths that are missing, unreadable, damaged or of an
	// unsupported kind. Each was logged with its cause.
	FilesLost   int
	RowsSkipped int64
	// Account is set at the end. Each of its gaps was logged.
	Account account.Statement
	// Runs holds every start of an engine in the input, at its times as recorded.
	Runs []Run
	// HasSpanFiles is whether there are files of a server's own spans, which belong to no run.
	HasSpanFiles bool
	// Done is the part of the rows that has been read, from 0 to 1. The consumer may be two batches behind.
	Done float64
	// Shift is what ShiftToNow added to every time.
	Shift time.Duration
}

// ReadOnce sends what the files hold now to next, and tells the processor that
// the recording ends there. It stops at next's first error.
func ReadOnce(ctx context.Context, settings receiver.Settings, config *Config, once Once, next consumer.Traces) (Reading, error) {
	files := &intake.Intake{}
	defer files.Close()
	settings.Logger = withShownPaths(settings.Logger, files.Scratch.Shown)
	r, err := newReceiver(settings, config, next)
	if err != nil {
		return Reading{}, err
	}
	defer r.telemetry.Shutdown()
	if err := files.Add(ctx, config.Paths, once.Stdin); err != nil {
		return Reading{}, err
	}
	r.observer.accountForFiles(files)

	o := &onceReader{traceReceiver: r, once: once, files: files, spans: newSpanFiles(config, r.observer)}
	o.spansFrom, o.spansTo = math.MinInt64, math.MaxInt64
	o.spool.Scratch = &files.Scratch
	defer o.spool.Close()
	err = o.read(ctx)
	r.observer.warnOfGaps()
	o.reading.Account = r.observer.ledger.Statement()
	for i, gap := range o.reading.Account.Gaps {
		o.reading.Account.Gaps[i].Path = files.Scratch.Shown(gap.Path)
	}
	return o.reading, err
}

// onceReader sends the recordings, and each of the server's own spans before the events of its request.
type onceReader struct {
	*traceReceiver
	once    Once
	files   *intake.Intake
	spans   *spanFiles
	spool   otlpfile.Spool
	reading Reading
	// first is the follower's status before anything was sent, and latest that after the last poll.
	first, latest follow.Status
	// The server's own spans are needed from spansFrom to spansTo.
	spansFrom, spansTo int64
	// deriving gives a batch, with its events in handedOver, to the processor while the next is read.
	deriving   handoff.Line
	handedOver []event.Event
}

func (o *onceReader) read(ctx context.Context) error {
	traces := torch.NewReader(ctx, false)
	defer traces.Close()
	open := func(path string, _ bool, options format.Options) (source.File, bool) {
		return o.files.Open(path, options)
	}
	following := o.config.followSettings(follow.Finished, traces, open)
	following.Paths = o.files.Paths
	follower, err := follow.New(ctx, following, nil, o.sendEvents, o.observer)
	if err != nil {
		return err
	}
	follower.Look()
	o.first = follower.Status()
	o.latest = o.first

	sendRest := func(spans ptrace.Traces) error { return o.sendSpans(event.WithNoNewInstances(ctx), spans) }
	take := sendRest
	if o.first.Instances > 0 || o.once.ShiftToNow || o.once.Choose != nil {
		take = o.spool.Add
	}
	if err := o.spans.read(ctx, o.files.SpanFiles, take); err != nil {
		return err
	}
	found := o.first.Recognized || o.spans.files > 0
	if found {
		warnOfUnknownHosts(o.settings.Logger, o.config, slices.Concat(o.first.Hosts, o.spans.hosts))
	}
	if o.once.ShiftToNow && found {
		o.reading.Shift = time.Since(time.Unix(0, max(o.first.Newest, o.spool.Newest))).Truncate(time.Second)
		o.spool.Shift = o.reading.Shift
	}
	o.reading.Runs, o.reading.HasSpanFiles = follower.Runs(), o.spans.files > 0
	if o.once.Choose != nil && found {
		err = o.narrow(ctx, follower)
	}
	for more := true; more && err == nil; {
		if o.once.Enough != nil {
			follower.EndWhere(o.once.Enough)
		}
		more, err = follower.Poll(ctx)
		o.latest = follower.Status()
		o.reading.Done = 1 - float64(o.latest.Unsent)/float64(max(o.first.Unsent, 1))
		o.showProgress()
	}
	if err = cmp.Or(o.deriving.Wait(), err); err == nil {
		err = o.spool.Release(o.spansFrom, o.spansTo, sendRest)
	}
	if err == nil && !found {
		err = ErrNoRecording
	}
	return err
}

func (o *onceReader) sendEvents(ctx context.Context, batch *event.Batch) error {
	if err := o.deriving.Wait(); err != nil {
		return err
	}
	if len(batch.Events) > 0 && !o.spool.IsEmpty() {
		from, to := int64(math.MaxInt64), int64(0)
		for i := range batch.Events {
			e := &batch.Events[i]
			from, to = min(from, cmp.Or(e.Start, e.End)), max(to, e.End)
		}
		send := func(spans ptrace.Traces) error { return o.sendSpans(ctx, spans) }
		if err := o.spool.Release(from-event.ArrivalSkew, to+event.ArrivalSkew, send); err != nil {
			return err
		}
	}
	if o.latest.Instances == 1 {
		ctx = event.WithNoNewInstances(ctx)
	}
	batch.Move(o.reading.Shift)
	if o.once.Enough != nil {
		return o.send(ctx, batch) // That asks what the processor has made of it.
	}
	o.handedOver = append(o.handedOver[:0], batch.Events...)
	batch.Events = o.handedOver
	return o.deriving.Start(func() error { return o.send(ctx, batch) })
}

func (o *onceReader) sendSpans(ctx context.Context, spans ptrace.Traces) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	o.showProgress()
	return o.forward(ctx, spans)
}

func (o *onceReader) showProgress() {
	o.reading.Files = o.first.Files + o.spans.files
	o.reading.FilesLost = o.observer.filesLost
	o.reading.RowsSkipped = o.observer.rowsSkipped
	if o.once.Progress != nil {
		o.once.Progress(o.reading)
	}
}

func warnOfUnknownHosts(logger *zap.Logger, config *Config, recorded []string) {
	configured := slices.Concat(slices.Sorted(maps.Keys(config.ClockOffsets)), slices.Sorted(maps.Keys(config.Roles)))
	for _, host := range configured {
		if host != "*" && !slices.Contains(recorded, host) {
			logger.Warn("A clock offset or role names a host that recorded nothing",
				zap.String("host", host), zap.Strings("recorded", recorded))
		}
	}
}
