package informer_test

import (
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/reconq/reconq/informer"
)

// These tests hold the watches, so that a cache can know only what its writes told
// it. Then they let the watches catch up, which must add no event.

// shows checks that the cache has the version of obj that a write returned.
func shows[T informer.Object](t *testing.T, i *informer.Informer[T], obj T) T {
	t.Helper()
	cached := must(i.List("", nil))(t)
	if !slices.ContainsFunc(cached, func(c T) bool {
		return c.GetUID() == obj.GetUID() && c.GetResourceVersion() == obj.GetResourceVersion()
	}) {
		t.Fatalf("the cache has %v, want %s at version %s", cached, obj.GetName(), obj.GetResourceVersion())
	}
	return obj
}

func lacks[T informer.Object](t *testing.T, i *informer.Informer[T], obj T) {
	t.Helper()
	if slices.Contains(names(must(i.List("", nil))(t)), obj.GetName()) {
		t.Fatalf("the cache has %s", obj.GetName())
	}
}

// holdWatches starts the client. catchUp has somebody else create last, releases
// the watches, and checks every event that came before last's.
func holdWatches[T informer.Object](r *rig, i *informer.Informer[T]) (catchUp func(last T, want ...string)) {
	events := record(i)
	r.start()
	events.take()
	release := r.proxy.HoldWatches()
	return func(last T, want ...string) {
		r.t.Helper()
		other := must(informer.NewClient(r.server.Config(), informer.WithScheme(r.scheme())))(r.t)
		must(informer.NewWriter[T](other).Create(r.ctx, last))(r.t)
		release()
		r.await("the watch has caught up", func() bool { return slices.Contains(events.all(), "add "+last.GetName()) })
		r.expect(events, append(want, "add "+last.GetName())...)
	}
}

func TestEveryKindOfWriteIsReadAtOnce(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		maps, shared := watch[*corev1.ConfigMap](r), watch[*corev1.ConfigMap](r, informer.Shared())
		catchUp := holdWatches(r, maps)
		wrote := func(m *corev1.ConfigMap, err error) *corev1.ConfigMap {
			t.Helper()
			check(t, err)
			return shows(t, shared, shows(t, maps, m))
		}
		m := wrote(maps.Create(r.ctx, r.configMap("a")))
		m.Data["k"] = "updated"
		m = wrote(maps.Update(r.ctx, m))
		m = wrote(maps.Modify(r.ctx, m, func(m *corev1.ConfigMap) { m.Data["k"] = "modified" }))
		wrote(maps.Patch(r.ctx, m, types.MergePatchType, []byte(`{"data":{"k":"patched"}}`)))
		wrote(maps.Apply(r.ctx, corev1ac.ConfigMap("a", r.namespace).WithData(map[string]string{"l": "applied"}), "test"))
		catchUp(r.configMap("last"), "add a", "update a", "update a", "update a", "update a")
	})
}

func TestAWriteThatChangesNothingIsNoEvent(t *testing.T) {
	r := anyMode(t)
	maps := watch[*corev1.ConfigMap](r)
	catchUp := holdWatches(r, maps)
	config := corev1ac.ConfigMap("a", r.namespace).WithData(map[string]string{"k": "v"})
	m := must(maps.Apply(r.ctx, config, "test"))(t)
	must(maps.Apply(r.ctx, config, "test"))(t)
	must(maps.Update(r.ctx, m))(t)
	must(maps.Patch(r.ctx, m, types.MergePatchType, []byte(`{"data":{"k":"v"}}`)))(t)
	shows(t, maps, m)
	r.requests.take()
	must(maps.Modify(r.ctx, m, func(m *corev1.ConfigMap) { m.Data["k"] = "v" }))(t)
	equal(t, "Modify's requests", r.requests.take(), nil)
	catchUp(r.configMap("last"), "add a")
}

func TestWritesMoveObjectsAcrossALabelSelectorAtOnce(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		maps := informer.NewFiltered(r.client, informer.Filter[*corev1.ConfigMap]{Namespace: r.namespace, LabelSelector: "k=a"})
		catchUp := holdWatches(r, maps)
		label := func(value string) func(*corev1.ConfigMap) {
			return func(m *corev1.ConfigMap) { m.Labels = map[string]string{"k": value} }
		}
		lacks(t, maps, must(maps.Create(r.ctx, r.configMap("never")))(t))
		m := must(maps.Create(r.ctx, r.configMap("a")))(t)
		m = shows(t, maps, must(maps.Modify(r.ctx, m, label("a")))(t))
		lacks(t, maps, must(maps.Modify(r.ctx, m, label("b")))(t))
		last := r.configMap("last")
		label("a")(last)
		catchUp(last, "add a", "delete a: LeftFilter")
	})
}

// The server answers some of these deletes with a Status and some with the object.
func TestADeletedObjectIsGoneAtOnce(t *testing.T) {
	deleteAtOnce(t, "ConfigMap", (*rig).configMap)
	deleteAtOnce(t, "CSR", (*rig).csr)
	deleteAtOnce(t, "Pod", func(r *rig, name string) *corev1.Pod { return r.pod(name, "") })
	deleteAtOnce(t, "Widget", func(r *rig, name string) *Widget { return &Widget{ObjectMeta: r.meta(name)} })
	deleteAtOnce(t, "ServiceAccount", func(r *rig, name string) *corev1.ServiceAccount {
		return &corev1.ServiceAccount{ObjectMeta: r.meta(name)}
	})
	deleteAtOnce(t, "Service", func(r *rig, name string) *corev1.Service {
		return &corev1.Service{ObjectMeta: r.meta(name), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	})
	deleteAtOnce(t, "DaemonSet", func(r *rig, name string) *appsv1.DaemonSet {
		spec := r.deployment(name).Spec
		return &appsv1.DaemonSet{ObjectMeta: r.meta(name), Spec: appsv1.DaemonSetSpec{Selector: spec.Selector, Template: spec.Template}}
	})
	deleteAtOnce(t, "webhook configuration", func(r *rig, name string) *admissionv1.MutatingWebhookConfiguration {
		return &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: r.namespace + "-" + name}}
	})
}

// watchOwn returns an informer for the rig's objects, of a kind with any scope.
func watchOwn[T informer.Object](r *rig) *informer.Informer[T] {
	if _, custom := any(*new(T)).(*Widget); custom {
		r.installWidgets()
	}
	return informer.NewFiltered(r.client, informer.Filter[T]{ObjectFilter: func(obj T) bool {
		return obj.GetNamespace() == r.namespace || strings.HasPrefix(obj.GetName(), r.namespace+"-")
	}})
}

func deleteAtOnce[T informer.Object](t *testing.T, kind string, object func(*rig, string) T) {
	t.Run(kind, func(t *testing.T) {
		r := anyMode(t)
		i := watchOwn[T](r)
		catchUp := holdWatches(r, i)
		var want []string
		for _, finalizers := range [][]string{nil, {finalizer}} {
			obj := object(r, "a") // the second takes the name of the first
			obj.SetFinalizers(finalizers)
			obj = shows(t, i, must(i.Create(r.ctx, obj))(t))
			name := obj.GetName()
			check(t, i.Delete(r.ctx, obj))
			want = append(want, "add "+name)
			if finalizers != nil {
				obj = must(i.Get(types.NamespacedName{Namespace: obj.GetNamespace(), Name: name}))(t)
				if len(must(i.List("", nil))(t)) != 1 || obj.GetDeletionTimestamp() == nil {
					t.Fatalf("the cache has %v, want it with a deletionTimestamp", obj)
				}
				check(t, i.Delete(r.ctx, obj))
				shows(t, i, obj)
				must(i.Modify(r.ctx, obj, func(obj T) { obj.SetFinalizers(nil) }))(t)
				want = append(want, "update "+name)
			}
			lacks(t, i, obj)
			want = append(want, "delete "+name+": Gone")
		}
		catchUp(object(r, "last"), want...)
	})
}

func TestAScheduledPodLingersUntilItsGraceIsZero(t *testing.T) {
	r := anyMode(t)
	pods := watch[*corev1.Pod](r)
	catchUp := holdWatches(r, pods)
	pod := must(pods.Create(r.ctx, r.pod("a", "node")))(t)
	for range 2 {
		check(t, pods.Delete(r.ctx, pod))
		if live := shows(t, pods, must(pods.GetLive(r.ctx, r.key("a")))(t)); live.DeletionTimestamp == nil {
			t.Fatal("the Pod is not being deleted")
		}
	}
	check(t, pods.Delete(r.ctx, pod, informer.GracePeriod(0)))
	lacks(t, pods, pod)
	catchUp(r.pod("last", ""), "add a", "update a", "delete a: Gone")
}

// The watch still owes the events of the eviction when the delete gets its 404.
func TestDeletingAnEvictedPodDoesNotBringItBack(t *testing.T) {
	r := anyMode(t)
	pods := watch[*corev1.Pod](r)
	catchUp := holdWatches(r, pods)
	pod := must(pods.Create(r.ctx, r.pod("a", "")))(t)
	check(t, r.kube.CoreV1().Pods(r.namespace).EvictV1(r.ctx, &policyv1.Eviction{ObjectMeta: r.meta("a")}))
	shows(t, pods, pod)
	check(t, pods.Delete(r.ctx, pod))
	catchUp(r.pod("last", ""), "add a", "delete a: Gone")
}

func TestADryRunReachesNeitherTheServerNorTheCache(t *testing.T) {
	r := anyMode(t)
	m := r.put(r.configMap("a"))
	maps := watch[*corev1.ConfigMap](r)
	catchUp := holdWatches(r, maps)
	dry := informer.DryRun()
	lacks(t, maps, must(maps.Create(r.ctx, r.configMap("b"), dry))(t))
	lacks(t, maps, must(maps.Apply(r.ctx, corev1ac.ConfigMap("c", r.namespace), "test", dry))(t))
	equal(t, "the answer", must(maps.Modify(r.ctx, m, func(m *corev1.ConfigMap) { m.Data["k"] = "dry" }, dry))(t).Data["k"], "dry")
	check(t, maps.Delete(r.ctx, m, dry))
	shows(t, maps, m)
	catchUp(r.configMap("last"))
}
