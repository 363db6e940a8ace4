package reconq

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/atomic"
	eventsv1 "k8s.io/api/events/v1"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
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
)

// startEvents starts client-go's broadcaster. It outlives ctx: stop lets it send what it
// holds, and then ends it.
func startEvents(ctx context.Context, cfg *rest.Config, client *informer.Client, name string) (recorder events.EventRecorder, stop func(), err error) {
	if client.IsShadow() {
		return &events.FakeRecorder{}, func() {}, nil // With no channel, it drops them.
	}
	if cfg.QPS == 0 {
		cfg = rest.CopyConfig(cfg)
		cfg.QPS, cfg.Burst = eventsPerSecond, eventBurst
	}
	sender, err := eventsclient.NewForConfig(cfg)
	if err != nil {
		return nil, nil, fmt.Errorf("make the client for Events: %w", err)
	}
	sink := &countingSink{EventSink: &events.EventSinkImpl{Interface: sender}}
	broadcaster := events.NewBroadcaster(sink)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop = func() {
		if !sink.flush() {
			klog.FromContext(ctx).Info("Stopping with Events unsent", "waited", flushLimit)
		}
		cancel()
		broadcaster.Shutdown()
	}
	err = broadcaster.StartRecordingToSinkWithContext(ctx)
	if err != nil {
		stop()
		return nil, nil, fmt.Errorf("start recording Events: %w", err)
	}
	return broadcaster.NewRecorder(client.Scheme(), name).WithLogger(klog.FromContext(ctx)), stop, nil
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
