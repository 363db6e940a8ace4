package bridge_test

import (
	"context"
	"errors"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/bridge"
)

var elected = manager.Options{LeaderElection: true, LeaderElectionNamespace: "a", LeaderElectionID: "operator"}

func TestAShadowManagerOnlyReports(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create(configMap("a/m"))
		var changes journal
		mgr := w.newManager(elected, informer.WithShadow(func(c informer.Change) { changes.add("%s %s %v %v", c.Verb, c.Resource, c.Key, c.Fields) }))
		w.ok(builder.ControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(
			reconcile.AsReconciler(mgr.GetClient(), labeler{mgr})))
		w.start(mgr)
		time.Sleep(time.Minute)
		w.expect(&changes, "update configmaps a/m [metadata.labels.seen]")

		var stored corev1.ConfigMap
		var events corev1.EventList
		var newEvents eventsv1.EventList
		var leases coordinationv1.LeaseList
		w.ok(errors.Join(w.other.Get(w.Context(), key("a/m"), &stored), w.other.List(w.Context(), &events), w.other.List(w.Context(), &leases)))
		w.ok(w.other.List(w.Context(), &newEvents))
		w.equal([]int{len(stored.Labels), len(events.Items), len(newEvents.Items), len(leases.Items)}, []int{0, 0, 0, 0})
	})
}

// A labeler labels a ConfigMap, and says so in each kind of Event.
type labeler struct{ manager.Manager }

func (l labeler) Reconcile(ctx context.Context, m *corev1.ConfigMap) (reconcile.Result, error) {
	m.Labels = map[string]string{"seen": "yes"}
	if recorder, ok := callNewer(l.Manager, "GetEventRecorder", "labeler").(events.EventRecorder); ok {
		recorder.Eventf(m, nil, corev1.EventTypeNormal, "Labelled", "Label", "It has its label")
	}
	l.GetEventRecorderFor("labeler").Event(m, corev1.EventTypeNormal, "Labelled", "It has its label")
	return reconcile.Result{}, l.GetClient().Update(ctx, m)
}

func TestAnInformerThatCanNeverWorkEndsTheManager(t *testing.T) {
	inWorld(t, func(w *world) {
		mgr := w.newManager(manager.Options{Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{"Not A Name": {}}}})
		must(mgr.GetCache().GetInformer(w.Context(), &corev1.ConfigMap{}))
		w.ok(bridge.Add(mgr, informer.RunnerFunc(func(context.Context) error {
			w.Error("a runner started without its caches")
			return nil
		})))
		w.says(mgr.Start(w.Context()), "Not A Name")
	})
}

func TestTheManagersOptionsAreNotChanged(t *testing.T) {
	inWorld(t, func(w *world) {
		given := withWriteBarrier(w)
		w.newManager(manager.Options{Client: client.Options{Cache: given}})
		w.equal(given, withWriteBarrier(w))
	})
}
