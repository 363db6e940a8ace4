// Package recorder sends a program's Events to the API events.k8s.io, through one bounded queue.
//
// client-go's broadcaster is not used. It merges Events whose notes differ, so that only the first
// cause is ever shown. It also starts a goroutine for each Event, and names Events by the clock.
package recorder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record/util"
	"k8s.io/client-go/tools/reference"
	"k8s.io/klog/v2"
	"k8s.io/utils/lru"

	"github.com/reconq/reconq/internal/probe"
	"github.com/reconq/reconq/internal/ratelog"
)

const (
	maxBacklog    = 10_000 // Events that wait to be sent
	maxRemembered = 4096   // Events whose repeats are counted
	maxSenders    = 64     // enough to keep up the rate against a server that takes a second
	flushLimit    = 2 * time.Second

	// client-go's default of 5 a second would leave most of a burst unsent at the stop.
	eventsPerSecond, eventBurst = 50, 100

	// repeatInterval is the longest that the count of an Event which keeps recurring goes unsent.
	repeatInterval = 5 * time.Minute

	// The server refuses longer texts, in bytes.
	maxWord, maxNote = 128, 1024
)

// A Recorder is an events.EventRecorder. It has goroutines only while it has Events to send.
type Recorder struct {
	controller, instance string
	scheme               func() *runtime.Scheme
	client               eventsclient.EventsV1Interface
	probe                *probe.Probe
	logger               klog.Logger
	lossLog              rate.Sometimes

	// Stop ends running at once, and sending after the flush.
	running, sending         context.Context
	stopRunning, stopSending context.CancelFunc
	senders                  sync.WaitGroup

	mu          sync.Mutex
	recent      *lru.Cache // from an identity to its *series
	latest      *lru.Cache // from an object's reference to the *series that was last recorded for it
	backlog     []*series  // the oldest first
	senderCount int
	lastTime    time.Time // of the last Event
}

// An identity is what makes two Events the same. Its references have no resourceVersion.
type identity struct {
	regarding, related              corev1.ObjectReference
	eventType, reason, action, note string
}

// A series is one Event and its repeats.
type series struct {
	identity
	name  string
	first time.Time

	// The Recorder's lock guards these.
	count          int32
	last, queuedAt time.Time
	dirty          bool // It has news for the server. It is in the backlog, unless it is in flight.
	inFlight       bool

	stored bool // Only the sender that has the series in flight uses this.
}

// New returns a Recorder that reports in a controller's name. It outlives ctx, until it is stopped.
func New(ctx context.Context, cfg *rest.Config, controller string, scheme func() *runtime.Scheme) (*Recorder, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.Timeout = cmp.Or(cfg.Timeout, time.Minute)
	if cfg.QPS == 0 {
		cfg.QPS, cfg.Burst = eventsPerSecond, eventBurst
	}
	client, err := eventsclient.NewForConfig(cfg)
	if err != nil {
		return nil, fmt.Errorf("make the client for Events: %w", err)
	}
	host, _ := os.Hostname() // It is only for people.
	r := &Recorder{
		controller: controller, instance: clip(controller+"-"+host, maxWord), scheme: scheme, client: client,
		probe: probe.From(cfg.Transport), logger: klog.FromContext(ctx), lossLog: rate.Sometimes{First: 3, Interval: time.Minute},
		recent: lru.New(maxRemembered), latest: lru.New(maxRemembered),
	}
	r.sending, r.stopSending = context.WithCancel(context.WithoutCancel(ctx))
	r.running, r.stopRunning = context.WithCancel(r.sending)
	return r, nil
}

// Eventf records an Event, and never blocks. An empty action becomes the reason.
func (r *Recorder) Eventf(regarding, related runtime.Object, eventType, reason, action, note string, args ...any) {
	id := identity{
		eventType: eventType, reason: clip(reason, maxWord), action: clip(cmp.Or(action, reason), maxWord),
		note: clip(fmt.Sprintf(note, args...), maxNote),
	}
	var err error
	if id.regarding, err = r.referenceTo(regarding); err != nil {
		r.logLoss(id, err)
		return
	}
	id.related, _ = r.referenceTo(related) // The Event is of use without it.
	if dropped := r.add(id); dropped != nil {
		r.logLoss(dropped.identity, errBacklogFull)
	}
}

var errBacklogFull = fmt.Errorf("%d newer Events are waiting to be sent", maxBacklog)

func (r *Recorder) referenceTo(obj runtime.Object) (corev1.ObjectReference, error) {
	ref, err := reference.GetReference(r.scheme(), obj)
	if err != nil {
		return corev1.ObjectReference{}, err
	}
	unversioned := *ref
	unversioned.ResourceVersion = ""
	return unversioned, nil
}

// clip returns text as valid UTF-8 of at most limit bytes.
func clip(text string, limit int) string {
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) > limit {
		return ratelog.Clip(text, limit-len("…"))
	}
	return text
}

// add counts one occurrence of an Event, and returns the series that it pushed out of the backlog, if any.
func (r *Recorder) add(id identity) (dropped *series) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running.Err() != nil {
		return nil
	}
	now := r.nextTimeLocked()
	known, _ := r.recent.Get(id)
	s, isRepeat := known.(*series)
	if !isRepeat {
		s = &series{identity: id, name: util.GenerateEventName(id.regarding.Name, rand.Int64()), first: now}
		r.recent.Add(id, s)
	}
	s.count, s.last = s.count+1, now

	// A repeat is sent at once if another Event has come between, so that the latest is shown last.
	// Otherwise it is sent when the count has doubled, so that a key which keeps failing costs few requests.
	previous, _ := r.latest.Get(id.regarding)
	r.latest.Add(id.regarding, s)
	isDue := previous != s || bits.OnesCount32(uint32(s.count)) == 1 || now.Sub(s.queuedAt) >= repeatInterval
	if !isDue || s.dirty {
		return nil
	}
	s.dirty, s.queuedAt = true, now
	if s.inFlight {
		return nil
	}
	if len(r.backlog) >= maxBacklog {
		dropped = r.popLocked()
	}
	r.backlog = append(r.backlog, s)
	if r.senderCount < maxSenders {
		r.senderCount++
		r.probe.Begin()
		r.senders.Go(r.sendBacklog)
	}
	return dropped
}

// nextTimeLocked returns the time, but later than the last Event's, since readers order Events by it.
func (r *Recorder) nextTimeLocked() time.Time {
	now := time.Now().Truncate(time.Microsecond)
	if !now.After(r.lastTime) {
		now = r.lastTime.Add(time.Microsecond)
	}
	r.lastTime = now
	return now
}

func (r *Recorder) popLocked() *series {
	s := r.backlog[0]
	r.backlog[0], r.backlog, s.dirty = nil, r.backlog[1:], false
	return s
}

// logLoss logs the first few Events that are lost, and then one a minute. It leaves out the note,
// which may quote an object.
func (r *Recorder) logLoss(id identity, err error) {
	if !errors.Is(err, context.Canceled) {
		r.lossLog.Do(func() {
			r.logger.Error(err, "An Event is lost; after the first few, only one a minute is logged",
				"reason", id.reason, "object", klog.KRef(id.regarding.Namespace, id.regarding.Name))
		})
	}
}

// Stop gives the backlog up to 2 seconds to be sent, and returns once the senders have ended.
// Later Events are dropped.
func (r *Recorder) Stop() {
	r.mu.Lock()
	r.stopRunning()
	r.mu.Unlock()

	defer r.stopSending()
	limit := time.AfterFunc(flushLimit, r.stopSending)
	r.senders.Wait()
	if !limit.Stop() {
		r.logger.Info("Stopping with Events unsent", "waited", flushLimit)
	}
}
