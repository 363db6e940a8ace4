package handler_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/queue"
)

// pod returns ns/name, with the UID "u" and the version "1" unless changed.
func pod(name string, changes ...func(*corev1.Pod)) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: "u", ResourceVersion: "1", Generation: 1}}
	for _, change := range changes {
		change(p)
	}
	return p
}

func uid(u types.UID) func(*corev1.Pod) { return func(p *corev1.Pod) { p.UID = u } }

func version(v int) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.ResourceVersion = strconv.Itoa(v) }
}

func kept(p *corev1.Pod) { metav1.SetMetaDataLabel(&p.ObjectMeta, "keep", "yes") }

func isKept(p *corev1.Pod) bool { return p.Labels["keep"] == "yes" }

func ownedBy(apiVersion, kind, name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.OwnerReferences = append(p.OwnerReferences, metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: name})
	}
}

// A journal collects lines, such as "Updated a:u@1 a:u@2" for an event.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) event(e handler.Event[*corev1.Pod]) {
	words := []string{e.Type.String()}
	for _, p := range []*corev1.Pod{e.Old, e.New} {
		if p != nil {
			words = append(words, fmt.Sprintf("%s:%s@%s", p.Name, p.UID, p.ResourceVersion))
		}
	}
	if e.Type == handler.Deleted {
		words = append(words, e.Reason.String())
	}
	j.add(strings.Join(words, " "))
}

// expect checks the lines added since it was last called.
func (j *journal) expect(t *testing.T, want ...string) {
	t.Helper()
	j.mu.Lock()
	defer j.mu.Unlock()
	if diff := cmp.Diff(want, j.lines); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	j.lines = nil
}

func newQueue(j *journal) *queue.Queue[types.NamespacedName] {
	return queue.New("test", queue.WithReconciler(func(_ context.Context, key types.NamespacedName) error {
		j.add(key.String())
		return nil
	}))
}

// expectKeys runs a queue from newQueue until it is idle, and checks its keys.
func (j *journal) expectKeys(t *testing.T, q *queue.Queue[types.NamespacedName], sorted ...string) {
	t.Helper()
	drain(q)
	slices.Sort(j.lines)
	j.expect(t, sorted...)
}

// drain runs q until it is idle.
func drain[K comparable](q *queue.Queue[K]) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		_ = q.WaitIdle(ctx)
	}()
	if err := q.Run(ctx); err != nil {
		panic(err)
	}
}

// A source feeds one of client-go's informers, inside a synctest bubble.
type source struct {
	mu      sync.Mutex
	pods    []*corev1.Pod
	watcher *watch.RaceFreeFakeWatcher
}

func startClientGo(t *testing.T, pods []*corev1.Pod, handlers ...cache.ResourceEventHandler) *source {
	t.Helper()
	s := &source{pods: pods}
	// With no resync period, client-go v0.34 waits on a channel from outside the bubble.
	informer := cache.NewSharedInformer(s, &corev1.Pod{}, time.Hour)
	for _, h := range handlers {
		if _, err := informer.AddEventHandler(h); err != nil {
			t.Fatal(err)
		}
	}
	go informer.RunWithContext(t.Context())
	synctest.Wait()
	return s
}

func (s *source) IsWatchListSemanticsUnSupported() bool { return true }

func (s *source) List(metav1.ListOptions) (runtime.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}}
	for _, p := range s.pods {
		list.Items = append(list.Items, *p)
	}
	return list, nil
}

func (s *source) Watch(metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watcher = watch.NewRaceFreeFake()
	return s.watcher, nil
}

func (s *source) send(what watch.EventType, obj runtime.Object) {
	s.mu.Lock()
	s.watcher.Action(what, obj)
	s.mu.Unlock()
	synctest.Wait()
}

// relist breaks the watch, and lets the informer find that only pods now exist.
func (s *source) relist(pods ...*corev1.Pod) {
	s.mu.Lock()
	s.pods = pods
	s.mu.Unlock()
	s.send(watch.Error, &apierrors.NewResourceExpired("too old").ErrStatus)
	time.Sleep(time.Minute)
	synctest.Wait()
}
