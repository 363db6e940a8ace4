package queue_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

const ms = time.Millisecond

var errFailed = errors.New("failed")

// A rig is a queue that records its runs and its log. It lives in a synctest bubble.
type rig[K comparable] struct {
	*queue.Queue[K]
	t     *testing.T
	epoch time.Time

	mu   sync.Mutex
	runs []call[K]
	log  []string
}

type call[K comparable] struct {
	key     K
	attempt int
	at      time.Duration
}

func newRig[K comparable](t *testing.T, reconcile func(context.Context, K) error, opts ...queue.Option) *rig[K] {
	r := &rig[K]{t: t, epoch: time.Now()}
	r.Queue = queue.New("test", queue.WithReconciler(func(ctx context.Context, key K) error {
		r.mu.Lock()
		r.runs = append(r.runs, call[K]{key, queue.Attempt(ctx), time.Since(r.epoch)})
		r.mu.Unlock()
		return reconcile(ctx, key)
	}), opts...)
	return r
}

// start runs the queue until the test ends or stop is called, and lets it settle.
func (r *rig[K]) start() (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	wait := r.startWith(ctx)
	r.t.Cleanup(cancel)
	return func() error { cancel(); return wait() }
}

// startWith runs the queue until ctx ends, and lets it settle.
func (r *rig[K]) startWith(ctx context.Context) (wait func() error) {
	ctx = klog.NewContext(ctx, textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(r))))
	var err error
	var running sync.WaitGroup
	running.Go(func() { err = r.Run(ctx) })
	r.t.Cleanup(running.Wait)
	synctest.Wait()
	return func() error { running.Wait(); return err }
}

// Write takes a line of the log.
func (r *rig[K]) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = append(r.log, string(line))
	return len(line), nil
}

// logged returns the lines that contain text.
func (r *rig[K]) logged(text string) []string {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.log), func(line string) bool { return !strings.Contains(line, text) })
}

// take returns the runs that have started since it was last called.
func (r *rig[K]) take() []call[K] {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	runs := r.runs
	r.runs = nil
	return runs
}

func (r *rig[K]) takeKeys() []K {
	var keys []K
	for _, c := range r.take() {
		keys = append(keys, c.key)
	}
	return keys
}

// expect takes the runs, and compares them with "key#attempt@time" for each.
func (r *rig[K]) expect(want ...string) {
	r.t.Helper()
	var got []string
	for _, c := range r.take() {
		got = append(got, fmt.Sprintf("%v#%d@%v", c.key, c.attempt, c.at))
	}
	equal(r.t, "runs", got, want)
}

// status returns what a Snapshot says of key.
func (r *rig[K]) status(key K) queue.KeyStatus {
	r.t.Helper()
	synctest.Wait()
	keys := r.Search(fmt.Sprint(key), 1).Keys
	if len(keys) == 0 {
		r.t.Fatalf("the queue does not know %v", key)
	}
	return keys[0]
}

func (r *rig[K]) expectEmpty() {
	r.t.Helper()
	synctest.Wait()
	equal(r.t, "keys left", r.Snapshot(10).Keys, nil)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func between[T int | time.Duration](t *testing.T, what string, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Fatalf("%s: got %v, want from %v to %v", what, got, least, most)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from %q", part, text)
		}
	}
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

// pass lets d go by, and all that is due by then happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func succeed[K comparable](context.Context, K) error { return nil }
func fail[K comparable](context.Context, K) error    { return errFailed }

// results returns each of errs in turn, and then nil.
func results(errs ...error) func(context.Context, string) error {
	return func(context.Context, string) (err error) {
		if len(errs) > 0 {
			err, errs = errs[0], errs[1:]
		}
		return err
	}
}

// slowly takes d before it calls next, unless it is cancelled.
func slowly[K comparable](d time.Duration, next func(context.Context, K) error) func(context.Context, K) error {
	return func(ctx context.Context, key K) error {
		select {
		case <-time.After(d):
			return next(ctx, key)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// steady is a backoff without growth or jitter.
type steady time.Duration

func (s steady) When(string) time.Duration { return time.Duration(s) }
func (steady) Forget(string)               {}
func (steady) NumRequeues(string) int      { return 0 }

func retryEvery(d time.Duration) queue.Option { return queue.WithRateLimiter[string](steady(d)) }

// object returns a version of the object whose key is "a".
func object(version int) *metav1.ObjectMeta {
	return &metav1.ObjectMeta{Name: "a", UID: "uid", ResourceVersion: fmt.Sprint(version)}
}

func versionOf(obj metav1.Object) run.Version {
	return run.Version{UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()}
}

// writeOf describes a write as an informer would.
func writeOf(obj metav1.Object) run.Write {
	return run.Write{Alone: true, Change: changeOf(obj), Fields: func() ([]run.Field, bool) { return nil, true }}
}

func changeOf(obj metav1.Object) run.Change {
	return run.Change{Kind: "Widget", NamespacedName: types.NamespacedName{Name: obj.GetName()}, Version: versionOf(obj)}
}

func wrote(ctx context.Context, obj metav1.Object) { run.From(ctx).Wrote(writeOf(obj)) }

// A topic is what an informer keeps for something that can be fetched.
type topic struct {
	described run.Dependency

	mu          sync.Mutex
	subscribers []run.Subscriber
}

func (p *topic) fetch(ctx context.Context) {
	run.From(ctx).Depend(func(s run.Subscriber) run.Topic {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !slices.Contains(p.subscribers, s) {
			p.subscribers = append(p.subscribers, s)
		}
		return p
	})
}

func (p *topic) Unsubscribe(s run.Subscriber) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.subscribers, s) // panics below if it was not subscribed
	p.subscribers = slices.Delete(p.subscribers, i, i+1)
}

func (p *topic) Describe() run.Dependency { return p.described }

func (p *topic) all() []run.Subscriber {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.subscribers)
}

func (p *topic) change(c run.Change) {
	for _, s := range p.all() {
		s.Wake(c)
	}
}
