package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newPod(namespace, name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.PodSpec{NodeName: "here"}}
}

// A spy is a real state file that records what changes it, and can fail.
type spy struct {
	stateFile

	mu       sync.Mutex
	failures int
	serials  map[types.UID]int
	changes  []string // such as "add web#2", for the second Pod seen
}

func (s *spy) note(verb string, e enrolment) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failures > 0 {
		s.failures--
		return errors.New("the data plane is away")
	}
	if s.serials[e.UID] == 0 {
		s.serials[e.UID] = len(s.serials) + 1
	}
	s.changes = append(s.changes, fmt.Sprintf("%s %s#%d", verb, e.Name, s.serials[e.UID]))
	return nil
}

func (s *spy) Add(ctx context.Context, e enrolment) error {
	if must(s.List(ctx))[e.key()].UID != e.UID {
		if err := s.note("add", e); err != nil {
			return err
		}
	}
	return s.stateFile.Add(ctx, e)
}

func (s *spy) Remove(ctx context.Context, e enrolment) error {
	if err := s.note("remove", e); err != nil {
		return err
	}
	return s.stateFile.Remove(ctx, e)
}

func (s *spy) fail(times int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = times
}

type rig struct {
	*informertest.Cluster
	t          *testing.T
	plane      *spy
	pods       coreclient.PodInterface // in shop
	namespaces coreclient.NamespaceInterface
}

// test runs f on virtual time, on a cluster that has the objects, and shop/web in a labelled namespace.
func test(t *testing.T, f func(rig), objects ...runtime.Object) {
	testOn(t, informertest.WithObjects(append(objects, newPod("shop", "web"))...), f)
}

func testOn(t *testing.T, objects informertest.Option, f func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithFiles("rbac.yaml"), informertest.WithObjects(newNode("here"), newNamespace("shop", "true")), objects)
		core := coreclient.NewForConfigOrDie(cluster.Config())
		plane := &spy{stateFile: stateFile(filepath.Join(t.TempDir(), "state.json")), serials: map[types.UID]int{}}
		f(rig{cluster, t, plane, core.Pods("shop"), core.Namespaces()})
	})
}

func (r rig) account() *rest.Config { return r.ConfigAs("reconq-examples", "podenroller") }

func (r rig) start() (stop func()) {
	return r.startWith(r.setup)
}

func (r rig) setup(app *reconq.App) error { return wire(app, "here", r.plane) }

func (r rig) startWith(setup func(*reconq.App) error, opts ...informer.ClientOption) (stop func()) {
	return r.Start(func(ctx context.Context) error { return reconq.Run(ctx, r.account(), "podenroller", setup, opts...) })
}

func (r rig) patchWeb(patch string, subresources ...string) {
	must(r.pods.Patch(r.t.Context(), "web", types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...))
}

func (r rig) deleteWeb(graceSeconds int64) {
	must(0, r.pods.Delete(r.t.Context(), "web", *metav1.NewDeleteOptions(graceSeconds)))
}

func (r rig) labelShop(value string) {
	must(r.namespaces.Update(r.t.Context(), newNamespace("shop", value), metav1.UpdateOptions{}))
}

// expect checks the changes to the data plane since the last call, and that a Pod
// in shop is annotated just if it is enrolled.
func (r rig) expect(want ...string) {
	r.t.Helper()
	synctest.Wait() // Settle cannot see the runner that queues what is enrolled
	r.Settle()
	r.plane.mu.Lock()
	defer r.plane.mu.Unlock()
	if diff := cmp.Diff(want, r.plane.changes); diff != "" {
		r.t.Errorf("changes (-want +got):\n%s", diff)
	}
	r.plane.changes = nil

	enrolled := must(r.plane.List(r.t.Context()))
	for _, pod := range must(r.pods.List(r.t.Context(), metav1.ListOptions{})).Items {
		if in := enrolled[enrolmentOf(&pod).key()].UID == pod.UID; in != (pod.Annotations[enrolledAnnotation] == "true") {
			r.t.Errorf("%s: enrolled is %v, but its annotations are %v", pod.Name, in, pod.Annotations)
		}
	}
}
