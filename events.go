package reconq

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/atomic"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/ratelog"
)

const (
	flushLimit = 2 * time.Second

	// The broadcaster cannot say what it holds, but it passes each Event on at once. So it is
	// taken to be empty when several looks in a row find that nothing has been sent. One long
	// wait would not do, since the process may be paused for all of it.
	lookInterval = 20 * time.Millisecond
	quietLooks   = 5

	// The broadcaster sends each Event on a goroutine of its own, so it needs a limit.
	// client-go's default of 5 a second would leave most of a burst unsent at the stop.
	eventsPerSecond = 50
	eventBurst      = 100

	// The server refuses a note of over 1,024 bytes, and one that is clipped gains an ellipsis.
	maxNote = 1024 - len("…")
)

// An eventSender is client-go's broadcaster and recorder. It starts them at the first Event, so
// that a program with none has nothing to wait for at its stop.
type eventSender struct {
	once     sync.Once
	start    func()               // sets the next two
	recorder events.EventRecorder // drops all Events, unless start has been called
	end      func()
}

// newEventSender returns a sender that outlives ctx, until it is stopped. A shadow's sends nothing.
func newEventSender(ctx context.Context, cfg *rest.Config, client *informer.Client, name string) (*eventSender, error) {
	s := &eventSender{start: func() {}, recorder: &events.FakeRecorder{}, end: func() {}}
	if client.IsShadow() {
		return s, nil
	}
	if cfg.QPS == 0 {
		cfg = rest.CopyConfig(cfg)
		cfg.QPS, cfg.Burst = eventsPerSecond, eventBurst
	}
	api, err := eventsclient.NewForConfig(cfg)
	if err != nil {
		return nil, fmt.Errorf("make the client for Events: %w", err)
	}
	s.start = func() {
		logger := klog.FromContext(ctx)
		sink := &countingSink{EventSink: &events.EventSinkImpl{Interface: api}}
		broadcaster := events.NewBroadcaster(sink)
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		utilruntime.Must(broadcaster.StartRecordingToSinkWithContext(ctx)) // It fails only after Shutdown.
		s.recorder = broadcaster.NewRecorder(client.Scheme(), name).WithLogger(logger)
		s.end = func() {
			sent := sink.flush()
			if !sent {
				logger.Info("Stopping with Events unsent", "waited", flushLimit)
			}
			cancel()
			broadcaster.Shutdown()
		}
	}
	return s, nil
}

// Eventf implements events.EventRecorder.
func (s *eventSender) Eventf(regarding, related runtime.Object, eventType, reason, action, note string, args ...any) {
	s.once.Do(s.start)
	s.recorder.Eventf(regarding, related, eventType, reason, action, "%s", ratelog.Clip(fmt.Sprintf(note, args...), maxNote))
}

// stop lets the broadcaster send what it holds, and ends it. Later Events are dropped.
func (s *eventSender) stop() {
	s.once.Do(func() {})
	s.end()
}

// A countingSink counts the requests that the broadcaster makes, which are creates and patches.
type countingSink struct {
	events.EventSink
	begun, ended atomic.Int64
}

func (s *countingSink) Create(ctx context.Context, event *eventsv1.Event) (*eventsv1.Event, error) {
	s.begun.Inc()
	defer s.ended.Inc()
	return s.EventSink.Create(ctx, event)
}

func (s *countingSink) Patch(ctx context.Context, event *eventsv1.Event, patch []byte) (*eventsv1.Event, error) {
	s.begun.Inc()
	defer s.ended.Inc()
	return s.EventSink.Patch(ctx, event, patch)
}

// flush reports whether the requests came to an end within the limit.
func (s *countingSink) flush() bool {
	deadline := time.Now().Add(flushLimit)
	for quiet := 0; quiet < quietLooks; quiet++ {
		if !time.Now().Before(deadline) {
			return false
		}
		ended := s.ended.Load()
		time.Sleep(lookInterval)
		if s.begun.Load() != ended {
			quiet = 0
		}
	}
	return true
}
