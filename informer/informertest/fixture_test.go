package informertest_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

// newMirror returns a controller that gives each ConfigMap a Secret of its name.
func newMirror(client *informer.Client) *queue.Queue[types.NamespacedName] {
	maps, secrets := informer.New[*corev1.ConfigMap](client), informer.New[*corev1.Secret](client)
	q := queue.New("mirror", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		if cm, err := maps.Get(key); cm == nil {
			return err
		}
		if secret, err := secrets.Fetch(ctx, key); secret != nil || err != nil {
			return err
		}
		_, err := secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}})
		return err
	}))
	maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
	return q
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
}

func key(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "default", Name: name}
}

// onBothClocks runs a test on real and on virtual time, in parallel.
func onBothClocks(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	t.Run("real time", func(t *testing.T) { t.Parallel(); test(t) })
	t.Run("virtual time", func(t *testing.T) { t.Parallel(); synctest.Test(t, test) })
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func lines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// A standIn is the testing.TB of an example, or of a test that is meant to fail.
type standIn struct {
	testing.TB
	mu       sync.Mutex
	failures []string
	cleanups []func()
}

func (*standIn) Name() string { return "stand-in" }
func (*standIn) Helper()      {}
func (*standIn) Log(...any)   {}

func (s *standIn) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *standIn) Errorf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, fmt.Sprintf(format, args...))
}

func (s *standIn) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

// failuresOf runs a test to its end, and returns its failures.
func failuresOf(test func(testing.TB)) []string {
	var t standIn
	var wg sync.WaitGroup
	wg.Go(func() { test(&t) })
	wg.Wait()
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	return t.failures
}

// runTest stands for go test in an example.
func runTest(test func(testing.TB)) {
	for _, failure := range failuresOf(test) {
		fmt.Println("FAIL:", failure)
	}
}

// failsWith checks that a test, on virtual time, fails once and says all of want.
func failsWith(t *testing.T, test func(testing.TB), want ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		got := failuresOf(test)
		if len(got) != 1 || slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(got[0], part) }) {
			t.Errorf("got the failures %q, want one with %q", got, want)
		}
	})
}
