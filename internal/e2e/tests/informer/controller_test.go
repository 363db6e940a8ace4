package informer_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

const parents = 300

// raiseChildren runs the obvious controller, which gives each ConfigMap one Secret
// with a generated name and then marks the ConfigMap, under 50ms of watch lag.
func raiseChildren(t *testing.T, r *rig, writer *informer.Client) (duplicates, conflicts int) {
	for n := range parents {
		r.put(r.configMap(fmt.Sprint("p", n)))
	}
	maps, secrets := watch[*corev1.ConfigMap](r), watch[*corev1.Secret](r)
	var conflicted atomic.Int64
	q := queue.New("parents", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		parent, err := maps.Get(key)
		if parent == nil {
			return err
		}
		own := labels.Set{"parent": key.Name}
		children, err := secrets.List(key.Namespace, own.AsSelector())
		if err == nil && len(children) == 0 {
			_, err = informer.NewWriter[*corev1.Secret](writer).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
				Namespace: key.Namespace, GenerateName: key.Name + "-", Labels: own,
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: key.Name, UID: parent.UID}},
			}})
		}
		if err != nil {
			return err
		}
		if parent.Data["k"] != "done" {
			_, err = informer.NewWriter[*corev1.ConfigMap](writer).Modify(ctx, parent, func(m *corev1.ConfigMap) { m.Data["k"] = "done" })
			if apierrors.IsConflict(err) {
				conflicted.Add(1)
			}
			if err == nil {
				return queue.RequeueAfter(0) // looks again before the watch can have told
			}
		}
		return err
	}), queue.WithWorkers(4))
	maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
	secrets.AddEventHandler(handler.Owner(q, schema.GroupKind{Kind: "ConfigMap"}))
	r.proxy.DelayWatches(50 * time.Millisecond)
	r.start(q)

	r.await("every parent is done", func() bool {
		return !slices.ContainsFunc(must(maps.List("", nil))(t), func(m *corev1.ConfigMap) bool { return m.Data["k"] != "done" })
	})
	check(t, q.WaitIdle(r.ctx))
	children := must(r.kube.CoreV1().Secrets(r.namespace).List(r.ctx, metav1.ListOptions{}))(t)
	duplicates, conflicts = len(children.Items)-parents, int(conflicted.Load())
	t.Logf("%d parents: %d duplicate children, %d conflicts", parents, duplicates, conflicts)
	return duplicates, conflicts
}

func TestWatchLagCausesNoDuplicateChildAndNoConflict(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		if duplicates, conflicts := raiseChildren(t, r, r.client); duplicates != 0 || conflicts != 0 {
			t.Error("want none of either")
		}
	})
}

// This is the control for the test above: a cache that only follows its watch.
func TestWatchLagDoesHarmWhenWritesBypassTheCache(t *testing.T) {
	r := anyMode(t)
	if duplicates, conflicts := raiseChildren(t, r, must(informer.NewClient(r.server.Config()))(t)); duplicates+conflicts == 0 {
		t.Error("want some, or the lag tests nothing")
	}
}

func TestWritingTheErrorToTheObjectDoesNotDefeatBackoff(t *testing.T) {
	r := anyMode(t)
	r.installWidgets()
	r.putWidget("w", "{size: 1}")
	widgets := watch[*Widget](r)
	var runs atomic.Int64
	mended := make(chan time.Time, 1)
	q := queue.New("widgets", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		w, err := widgets.Get(key)
		if w == nil {
			return err
		}
		if w.Spec.Size == 2 {
			select {
			case mended <- time.Now():
			default:
			}
			return nil
		}
		failure := fmt.Errorf("failure %d", runs.Add(1))
		_, err = widgets.ModifyStatus(ctx, w, func(w *Widget) { w.Status.Message = failure.Error() })
		return errors.Join(failure, err)
	}))
	widgets.AddEventHandler(handler.ObjectHandler(q.AddObject))
	r.start(q)

	time.Sleep(10 * time.Second)
	inTenSeconds := runs.Load()
	r.await("the next retry is 10s away", func() bool { return runs.Load() >= 12 })
	r.editWidget("w", `{"spec":{"size":2}}`)
	edited := time.Now()
	r.await("the edit has run", func() bool { return len(mended) > 0 })
	delay := max((<-mended).Sub(edited), 0)
	t.Logf("%d runs in 10s; another's edit ran after %v", inTenSeconds, delay.Round(time.Millisecond))
	if inTenSeconds > 15 || delay > 5*time.Second {
		t.Error("want at most 15 runs, and the edit not to wait for the backoff")
	}
}

func TestFetchFollowsAReferencedSecret(t *testing.T) {
	r := anyMode(t)
	r.put(r.configMap("site"))
	sites, secrets := watch[*corev1.ConfigMap](r), watch[*corev1.Secret](r)
	var seen journal
	q := queue.New("sites", queue.WithReconciler(func(ctx context.Context, _ types.NamespacedName) error {
		secret, err := secrets.Fetch(ctx, r.key("tls"))
		if secret == nil {
			seen.add("absent")
		} else {
			seen.add(string(secret.Data["key"]))
		}
		return err
	}))
	sites.AddEventHandler(handler.ObjectHandler(q.AddObject))
	r.start(q)
	r.expect(&seen, "absent")

	theirs := r.kube.CoreV1().Secrets(r.namespace)
	secret := func(name, key string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: r.meta(name), StringData: map[string]string{"key": key}}
	}
	must(theirs.Create(r.ctx, secret("tls", "first"), metav1.CreateOptions{}))(t)
	r.expect(&seen, "first")
	must(theirs.Create(r.ctx, secret("unrelated", "x"), metav1.CreateOptions{}))(t)
	must(theirs.Update(r.ctx, secret("tls", "second"), metav1.UpdateOptions{}))(t)
	r.expect(&seen, "second")
	check(t, theirs.Delete(r.ctx, "tls", metav1.DeleteOptions{}))
	r.expect(&seen, "absent")
	t.Log("one Fetch: 1 run each when the Secret appeared, changed and vanished, and 0 for another Secret")
}

func TestFinalizeHoldsTheObjectUntilCleanUpSucceeds(t *testing.T) {
	r := anyMode(t)
	r.installWidgets()
	widgets := watch[*Widget](r)
	onServer := func() []string {
		w, err := r.theirWidgets().Get(r.ctx, "w", metav1.GetOptions{})
		if err != nil {
			return []string{err.Error()}
		}
		return w.GetFinalizers()
	}
	r.start()
	must(widgets.Create(r.ctx, &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: "w", Finalizers: []string{"example.com/theirs"}}}))(t)

	var calls journal
	busy := errors.New("busy")
	failure := busy
	reconcile := func() error {
		return widgets.Finalize(r.ctx, must(widgets.Get(r.key("w")))(t), informer.Finalizer[*Widget]{
			Name:    finalizer,
			Work:    func(context.Context, *Widget) error { calls.add(fmt.Sprint("work ", onServer())); return nil },
			CleanUp: func(context.Context, *Widget) error { calls.add("clean up"); return failure },
		})
	}
	check(t, reconcile())
	r.expect(&calls, "work [example.com/theirs example.com/hold]")

	check(t, widgets.Delete(r.ctx, must(widgets.Get(r.key("w")))(t)))
	if err := reconcile(); !errors.Is(err, busy) {
		t.Errorf("Finalize = %v, want the clean-up's error", err)
	}
	equal(t, "finalizers after a failure", onServer(), []string{"example.com/theirs", finalizer})
	failure = nil
	check(t, reconcile())
	check(t, reconcile())
	r.expect(&calls, "clean up", "clean up")
	equal(t, "finalizers after a success", onServer(), []string{"example.com/theirs"})
}

func TestOnePhaseARunDoesNotStallForARequeue(t *testing.T) {
	r := anyMode(t)
	r.installWidgets()
	r.putWidget("w", "{size: 1}")
	widgets := watch[*Widget](r)
	next := map[string]string{"": "Pending", "Pending": "Provisioning", "Provisioning": "Ready", "Ready": "Ready"}
	q := queue.New("widgets", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		w, err := widgets.Get(key)
		if w != nil {
			_, err = widgets.ModifyStatus(ctx, w, func(w *Widget) { w.Status.Message = next[w.Status.Message] })
		}
		return errors.Join(err, queue.RequeueAfter(10*time.Hour))
	}))
	widgets.AddEventHandler(handler.ObjectHandler(q.AddObject))
	r.start(q)
	r.await("it is ready", func() bool { return must(widgets.Get(r.key("w")))(t).Status.Message == "Ready" })
}

// Each apply of an empty map moves a time in managedFields, if a second has passed.
func TestApplyThatMovesOnlyATimeWakesNothing(t *testing.T) {
	r := anyMode(t)
	r.installWidgets()
	widgets := watch[*Widget](r)
	config := r.rawWidget("w", "{size: 1}")
	config.SetAnnotations(map[string]string{})
	first := must(widgets.Apply(r.ctx, config, "test"))(t)
	var runs atomic.Int64
	q := queue.New("widgets", queue.WithReconciler(func(ctx context.Context, _ types.NamespacedName) error {
		runs.Add(1)
		time.Sleep(1100 * time.Millisecond)
		_, err := widgets.Apply(ctx, config, "test")
		return err
	}))
	widgets.AddEventHandler(handler.ObjectHandler(q.AddObject))
	r.start(q)
	r.await("the apply has made a new version", func() bool {
		return must(widgets.Get(r.key("w")))(t).ResourceVersion != first.ResourceVersion
	})
	time.Sleep(time.Second)
	equal(t, "runs", runs.Load(), 1)
}
