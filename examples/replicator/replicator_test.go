package main

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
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

// copyIn returns a copy that the replicator has made.
func copyIn(namespace string) *corev1.ConfigMap {
	cm := settings(namespace, "blue", map[string]string{copyOf: "src/settings", copyUID: "uid-" + namespace})
	cm.UID = types.UID("uid-" + namespace)
	return cm
}

// colours maps each namespace to the colour of its ConfigMap.
type colours = map[string]string

// A rig is a cluster with a replicator that has only the rights in rbac.yaml.
type rig struct {
	*informertest.Cluster
	t    *testing.T
	core *coreclient.CoreV1Client
}

func run(t *testing.T, objects []runtime.Object, test func(rig), files ...string) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithFiles(append(files, "rbac.yaml")...), informertest.WithObjects(objects...))
		o := options{namespaces: replicate + "=true"}
		cluster.Start(func(ctx context.Context) error {
			return reconq.Run(ctx, cluster.ConfigAs("reconq-examples", "replicator"), "replicator", o.setup)
		})
		cluster.Settle()
		test(rig{cluster, t, coreclient.NewForConfigOrDie(cluster.Config())})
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

func TestCopiesFollowTheSourceAndTheNamespaces(t *testing.T) {
	plain := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "plain"}}
	run(t, []runtime.Object{source("src", "blue"), chosen("src"), chosen("a"), plain}, func(r rig) {
		r.expectWrites("create configmaps a/settings", "patch configmaps a/settings") // the patch marks it

		r.check(r.core.Namespaces().Create(r.t.Context(), chosen("b"), metav1.CreateOptions{}))
		r.expectWrites("create namespaces b", "create configmaps b/settings", "patch configmaps b/settings")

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

func TestACopyThatAUserSavesWhereNoneIsWantedIsLeftAlone(t *testing.T) {
	for _, namespace := range []string{"mine", "a"} {
		run(t, []runtime.Object{source("src", "blue"), chosen("a")}, func(r rig) {
			saved, err := r.core.ConfigMaps("a").Get(r.t.Context(), "settings", metav1.GetOptions{})
			r.check(saved, err)
			r.unlabel("a")
			r.expect(colours{"src": "blue"})

			saved.Namespace, saved.ResourceVersion = namespace, ""
			r.check(r.core.ConfigMaps(namespace).Create(r.t.Context(), saved, metav1.CreateOptions{}))
			r.patch(namespace, `{"data":{"colour":"pink"}}`)
			r.expect(colours{"src": "blue", namespace: "pink"})
			r.delete("src")
			r.expect(colours{namespace: "pink"})
		})
	}
}

// The file holds the copies that the first release made in a and b, on a real cluster.
func TestTheFirstReleasesCopiesAreTakenOverWhereWantedAndOtherwiseLeftAlone(t *testing.T) {
	run(t, []runtime.Object{source("src", "green"), chosen("a")}, func(r rig) {
		r.expectWrites("patch configmaps a/settings")
		r.expect(colours{"src": "green", "a": "green", "b": "blue"})
		r.delete("src")
		r.expect(colours{"b": "blue"})
	}, "testdata/release/copies.yaml")
}

func TestACopyThatCouldNotBeMarkedIsRemovedToo(t *testing.T) {
	run(t, []runtime.Object{source("src", "blue")}, func(r rig) {
		r.Fail(informertest.Fault{Verb: "patch", Resource: "configmaps"})
		r.check(r.core.Namespaces().Create(r.t.Context(), chosen("a"), metav1.CreateOptions{}))
		r.expect(colours{"src": "blue", "a": "blue"})
		r.delete("src")
		r.expect(colours{})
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
	})
}
