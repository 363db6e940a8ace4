package main

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

func chosen(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{replicate: "true"}}}
}

func settings(namespace, colour string, annotations map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "settings", Annotations: annotations},
		Data:       map[string]string{"colour": colour},
	}
}

func source(namespace, colour string) *corev1.ConfigMap {
	return settings(namespace, colour, map[string]string{replicate: "true"})
}

func copyIn(namespace string) *corev1.ConfigMap {
	return settings(namespace, "blue", map[string]string{copyOf: "src/settings"})
}

// colours maps each namespace to the colour of its ConfigMap.
type colours = map[string]string

// A rig is a cluster with a replicator, wired as main wires it.
type rig struct {
	*informertest.Cluster
	t     *testing.T
	core  *coreclient.CoreV1Client
	queue *queue.Queue[types.NamespacedName]
}

func run(t *testing.T, objects []runtime.Object, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithObjects(objects...))
		r := rig{Cluster: cluster, t: t, core: coreclient.NewForConfigOrDie(cluster.Config())}
		client := cluster.Client()
		runners, err := (&options{namespaces: replicate + "=true"}).setup(client)
		r.check(nil, err)
		r.queue = runners[0].(*queue.Queue[types.NamespacedName])
		cluster.Run(client, runners...)
		cluster.Settle()
		test(r)
	})
}

func (r rig) check(_ any, err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r rig) patch(namespace, patch string) {
	r.t.Helper()
	r.check(r.core.ConfigMaps(namespace).Patch(r.t.Context(), "settings", types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func (r rig) delete(namespace string) {
	r.t.Helper()
	r.check(nil, r.core.ConfigMaps(namespace).Delete(r.t.Context(), "settings", metav1.DeleteOptions{}))
}

func (r rig) unlabel(namespace string) {
	r.t.Helper()
	r.check(r.core.Namespaces().Patch(r.t.Context(), namespace, types.MergePatchType, []byte(`{"metadata":{"labels":null}}`), metav1.PatchOptions{}))
}

// expect lets ten minutes pass, which outlasts any backoff.
func (r rig) expect(want colours) {
	r.t.Helper()
	time.Sleep(10 * time.Minute)
	list, err := r.core.ConfigMaps("").List(r.t.Context(), metav1.ListOptions{})
	r.check(list, err)
	got := colours{}
	for _, cm := range list.Items {
		got[cm.Namespace] = cm.Data["colour"]
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("ConfigMaps (-want +got):\n%s", diff)
	}
}

func (r rig) expectWrites(want ...string) {
	r.t.Helper()
	r.Settle()
	if diff := cmp.Diff(want, r.TakeWrites()); diff != "" {
		r.t.Errorf("writes (-want +got):\n%s", diff)
	}
}

func TestCopiesFollowTheSourceAndTheNamespacesWithOneWriteEach(t *testing.T) {
	plain := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "plain"}}
	run(t, []runtime.Object{source("src", "blue"), chosen("src"), chosen("a"), plain}, func(r rig) {
		r.expectWrites("create configmaps a/settings")

		r.check(r.core.Namespaces().Create(r.t.Context(), chosen("b"), metav1.CreateOptions{}))
		r.expectWrites("create namespaces b", "create configmaps b/settings")

		r.patch("src", `{"data":{"colour":"green"}}`)
		r.expectWrites("patch configmaps src/settings", "patch configmaps a/settings", "patch configmaps b/settings")

		r.unlabel("a")
		r.expect(colours{"src": "green", "b": "green"})

		r.patch("src", `{"metadata":{"annotations":null}}`)
		r.expect(colours{"src": "green"})
	})
}

func TestAnEditedCopyIsRepaired(t *testing.T) {
	want := source("src", "blue")
	want.BinaryData = map[string][]byte{"logo": {0xff, 0}}
	for name, edit := range map[string]func(rig){
		"a changed value": func(r rig) { r.patch("a", `{"data":{"colour":"red"}}`) },
		"an added key":    func(r rig) { r.patch("a", `{"data":{"size":"9"}}`) },
		"no binary data":  func(r rig) { r.patch("a", `{"binaryData":null}`) },
		"made immutable":  func(r rig) { r.patch("a", `{"data":{"colour":"red"},"immutable":true}`) },
		"deleted":         func(r rig) { r.delete("a") },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, []runtime.Object{want, chosen("a")}, func(r rig) {
				edit(r)
				r.Settle()
				got, err := r.core.ConfigMaps("a").Get(r.t.Context(), "settings", metav1.GetOptions{})
				r.check(got, err)
				if !cmp.Equal(got.Data, want.Data) || !cmp.Equal(got.BinaryData, want.BinaryData) || got.Immutable != nil {
					r.t.Errorf("the copy is %v", got)
				}
			})
		})
	}
}

func TestSomeoneElsesConfigMapIsLeftAloneAndReplacedOnceItGoes(t *testing.T) {
	run(t, []runtime.Object{source("src", "blue"), chosen("a"), settings("a", "grey", nil)}, func(r rig) {
		r.expectWrites()
		r.delete("a")
		r.expect(colours{"src": "blue", "a": "blue"})
	})
}

func TestOnlyItsOwnCopiesAreRemovedAfterARestart(t *testing.T) {
	renamed := copyIn("renamed")
	renamed.Name = "backup"
	run(t, []runtime.Object{copyIn("a"), chosen("a"), settings("b", "grey", nil), chosen("b"), renamed}, func(r rig) {
		r.expectWrites("delete configmaps a/settings")
	})
}

func TestASourceThatIsRestoredFromACopyIsASource(t *testing.T) {
	restored := copyIn("src")
	restored.Annotations[replicate] = "true"
	run(t, []runtime.Object{restored, chosen("a")}, func(r rig) {
		r.expect(colours{"src": "blue", "a": "blue"})
	})
}

func TestACopyThatWasHandedOverSurvivesAStaleCache(t *testing.T) {
	run(t, []runtime.Object{source("src", "blue"), chosen("a")}, func(r rig) {
		release := r.HoldWatches("configmaps")
		r.patch("a", `{"metadata":{"annotations":null}}`)
		r.unlabel("a")
		time.Sleep(time.Second)
		release()
		r.expect(colours{"src": "blue", "a": "blue"})
	})
}

func TestTwoSourcesWithOneNameDoNotFight(t *testing.T) {
	run(t, []runtime.Object{source("src", "blue"), source("rival", "red"), chosen("a"), copyIn("a")}, func(r rig) {
		r.expectWrites()
		r.delete("src")
		r.expect(colours{"rival": "red", "a": "red"})
	})
}

func TestANamespaceThatFailsStopsNoOther(t *testing.T) {
	run(t, []runtime.Object{source("src", "blue"), chosen("a"), chosen("b"), chosen("c")}, func(r rig) {
		lift := r.Fail(informertest.Fault{Namespace: "a"})
		r.patch("src", `{"data":{"colour":"green"}}`)
		r.unlabel("c")
		r.expect(colours{"src": "green", "a": "blue", "b": "green"})
		lift()
		r.expect(colours{"src": "green", "a": "green", "b": "green"})
	})
}

func TestATerminatingNamespaceGetsNoCopy(t *testing.T) {
	leaving := chosen("a")
	leaving.DeletionTimestamp, leaving.Finalizers = new(metav1.Now()), []string{"example.com/hold"}
	run(t, []runtime.Object{source("src", "blue"), leaving}, func(r rig) { r.expectWrites() })
}

func TestADeletedSourceLeavesNothingBehind(t *testing.T) {
	run(t, []runtime.Object{source("src", "blue"), chosen("a")}, func(r rig) {
		r.delete("src")
		r.expect(colours{})
		if keys := r.queue.Snapshot(10).Keys; len(keys) > 0 {
			r.t.Errorf("the queue still has %+v", keys)
		}
	})
}
