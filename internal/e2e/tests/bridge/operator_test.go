package bridge_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconq/reconq/internal/e2e/harness"
)

var configMapKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")

// An operator gives each Site one ConfigMap with a generated name, as most operators would.
type operator struct {
	client.Client
	runs atomic.Int64
}

const ownerField = "owner"

func newOperator(newManager newManager, cfg *rest.Config, o ctrl.Options) (ctrl.Manager, *operator) {
	o.Controller.MaxConcurrentReconciles = 4
	mgr := must(newManager(cfg, complete(o)))
	check(mgr.GetFieldIndexer().IndexField(context.Background(), &corev1.ConfigMap{}, ownerField, func(obj client.Object) []string {
		if owner := metav1.GetControllerOf(obj); owner != nil {
			return []string{owner.Name}
		}
		return nil
	}))
	op := &operator{Client: mgr.GetClient()}
	check(ctrl.NewControllerManagedBy(mgr).For(&Site{}).Owns(&corev1.ConfigMap{}).Complete(op))
	return mgr, op
}

func (o *operator) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	o.runs.Add(1)
	var site Site
	if err := o.Get(ctx, req.NamespacedName, &site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var children corev1.ConfigMapList
	if err := o.List(ctx, &children, client.InNamespace(site.Namespace), client.MatchingFields{ownerField: site.Name}); err != nil {
		return ctrl.Result{}, err
	}
	if len(children.Items) == 0 {
		child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, GenerateName: site.Name + "-"}}
		check(ctrl.SetControllerReference(&site, child, scheme))
		return ctrl.Result{RequeueAfter: 25 * time.Millisecond}, o.Create(ctx, child) // The next run reports it.
	}
	if site.Status.Replicas != 0 {
		return ctrl.Result{}, nil
	}
	site.Status.Replicas = 1
	return ctrl.Result{}, o.Status().Update(ctx, &site)
}

func createSites(t *testing.T, count int) {
	wipeAfter(t, siteKind, configMapKind)
	for n := range count {
		check(admin.Create(t.Context(), &Site{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: fmt.Sprint("site", n)}}))
	}
}

func readySites() (ready int) {
	for _, site := range stored(siteKind) {
		replicas, _, _ := unstructured.NestedInt64(site.Object, "status", "replicas")
		ready += int(replicas)
	}
	return ready
}

// duplicates runs the operator behind 50ms of watch lag until it is quiet.
func duplicates(t *testing.T, newManager newManager) int {
	const parents = 300
	proxy := must(harness.NewProxy(server.Config()))
	t.Cleanup(proxy.Close)
	proxy.DelayWatches(50 * time.Millisecond)
	mgr, op := newOperator(newManager, proxy.Config(), ctrl.Options{})
	stop := start(t, mgr)
	createSites(t, parents)
	harness.Eventually(t, "every Site to be ready, and the operator quiet", func() error {
		before := op.runs.Load()
		time.Sleep(200 * time.Millisecond)
		return errorUnless(op.runs.Load() == before && readySites() == parents)
	})
	stop()
	extra := len(stored(configMapKind)) - parents
	t.Logf("%d parents have %d duplicate children, after %d runs", parents, extra, op.runs.Load())
	return extra
}

func TestALaggingWatchMakesNoDuplicateChild(t *testing.T) {
	t.Run("bridge", func(t *testing.T) {
		if n := duplicates(t, bridged); n != 0 {
			t.Errorf("got %d duplicates", n)
		}
	})
	t.Run("controller-runtime", func(t *testing.T) {
		if duplicates(t, ctrl.NewManager) == 0 {
			t.Error("got no duplicate, so the test shows nothing")
		}
	})
}

func TestGoodObjectsReconcileBesideAnUndecodableOne(t *testing.T) {
	const good = 20
	createSites(t, good)
	bad := manifest(siteKind, client.ObjectKey{Namespace: "a", Name: "bad"}, "", "")
	check(unstructured.SetNestedField(bad.Object, int64(404), "spec", "title"))
	check(admin.Create(t.Context(), bad))

	t.Run("controller-runtime", func(t *testing.T) {
		var o ctrl.Options
		o.Controller.CacheSyncTimeout = 2 * time.Second
		mgr, op := newOperator(ctrl.NewManager, server.Config(), o)
		err := mgr.Start(t.Context())
		if err == nil || !strings.Contains(err.Error(), "to sync") || op.runs.Load() != 0 {
			t.Errorf("got %d runs and the error %v, so the test shows nothing", op.runs.Load(), err)
		}
	})
	t.Run("bridge", func(t *testing.T) {
		mgr, _ := newOperator(bridged, server.Config(), ctrl.Options{})
		start(t, mgr)
		harness.Eventually(t, "the good Sites to be ready", func() error { return errorUnless(readySites() == good) })
		check(admin.Patch(t.Context(), bad, mergePatch(`{"spec": {"title": "mended"}}`)))
		harness.Eventually(t, "the mended Site to be ready", func() error { return errorUnless(readySites() == good+1) })
	})
}
