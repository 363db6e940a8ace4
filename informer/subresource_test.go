package informer_test

import (
	"context"
	"errors"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

func (w *world) putDeployment() *appsv1.Deployment {
	d := webDeployment(corev1.Container{Name: "web", Image: "web"})
	d.Spec.Replicas = new(int32(2))
	return must(w.kube.AppsV1().Deployments("ns").Create(w.Context(), d, metav1.CreateOptions{}))
}

func (w *world) createPod(name string, finalizers ...string) *corev1.Pod {
	p := pod("ns", name, "")
	p.Finalizers = finalizers
	return must(w.kube.CoreV1().Pods("ns").Create(w.Context(), p, metav1.CreateOptions{}))
}

func TestAScaleIsReadAndWrittenAndTheCacheShowsIt(t *testing.T) {
	inEachMode(t, func(w *world) {
		d, all, ctx := w.putDeployment(), watch(w, informer.Filter[*appsv1.Deployment]{}), w.Context()
		w.start()
		w.HoldWatches()
		scale := &autoscalingv1.Scale{Status: autoscalingv1.ScaleStatus{Replicas: 9}}
		w.ok(all.GetSubresource(ctx, d, "scale", scale))
		w.equal([]int32{scale.Spec.Replicas, scale.Status.Replicas}, []int32{2, 0})

		stale := scale.DeepCopy()
		scale.Spec.Replicas = 0
		w.ok(all.UpdateSubresource(ctx, d, "scale", scale))
		cached := must(all.Get(key("web")))
		w.equal([]any{*cached.Spec.Replicas, cached.ResourceVersion}, []any{int32(0), scale.ResourceVersion})
		w.equal(apierrors.IsConflict(all.UpdateSubresource(ctx, d, "scale", stale)), true)

		to := func(n int32) *autoscalingv1.Scale {
			return &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: n}}
		}
		w.equal(apierrors.IsConflict(all.UpdateSubresource(ctx, d, "scale", to(4), informer.IfUnchanged())), true)
		w.ok(all.UpdateSubresource(ctx, d, "scale", to(5)))
		w.ok(all.UpdateSubresource(ctx, d, "scale", to(6), informer.DryRun()))
		w.equal(*must(all.Get(key("web"))).Spec.Replicas, int32(5))

		metadata := informer.NewMetadata(w.client, appsv1.SchemeGroupVersion.WithResource("deployments"), informer.Filter[*metav1.PartialObjectMetadata]{})
		var generic unstructured.Unstructured
		w.ok(metadata.GetSubresource(ctx, &metav1.PartialObjectMetadata{ObjectMeta: d.ObjectMeta}, "scale", &generic))
		w.equal(generic.Object["spec"], map[string]any{"replicas": int64(5)})
	})
}

func TestALoopOfWritesToAScaleIsSlowed(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.putDeployment()
		all, runs := watch(w, informer.Filter[*appsv1.Deployment]{}), new(journal)
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, _ string) error {
			runs.add("run")
			d := must(all.Fetch(ctx, key("web")))
			return all.UpdateSubresource(ctx, d, "scale", &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: min(*d.Spec.Replicas+1, 200)}})
		}))
		q.Add("key")
		w.launch(q)
		time.Sleep(10 * time.Second)
		if n := len(runs.take()); n < 10 || n > 40 {
			w.Errorf("%d runs in 10 seconds", n)
		}
	})
}

func TestATokenFillsItsRequestAndABindingShowsInTheCache(t *testing.T) {
	inOneMode(t, func(w *world) {
		ctx := w.Context()
		account := must(w.kube.CoreV1().ServiceAccounts("ns").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{}))
		p, pods, accounts := w.createPod("a"), watch(w, informer.Filter[*corev1.Pod]{}), watch(w, informer.Filter[*corev1.ServiceAccount]{})
		w.start()
		w.HoldWatches()
		w.requests.take()

		var request authenticationv1.TokenRequest
		w.ok(accounts.CreateSubresource(ctx, account, "token", &request))
		w.equal([]any{request.Status.Token != "", len(w.requests.take())}, []any{true, 1})

		binding := &corev1.Binding{Target: corev1.ObjectReference{Name: "node-1"}}
		given := binding.DeepCopy()
		w.ok(pods.CreateSubresource(ctx, p, "binding", binding))
		w.equal(binding, given)
		w.equal(must(pods.Get(key("a"))).Spec.NodeName, "node-1")
	})
}

func TestASubresourceThatTakesTheObjectKeepsItsUnknownFields(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.install(true)
		w.putWidget("a", "{size: 1}")
		live := w.dynamic.Resource(widgets).Namespace("ns")
		stored := must(live.Get(w.Context(), "a", metav1.GetOptions{}))
		stored.Object["status"] = map[string]any{"unknown": "kept"}
		must(live.UpdateStatus(w.Context(), stored, metav1.UpdateOptions{}))

		writer := informer.NewWriter[*Widget](w.client)
		widget := must(writer.GetLive(w.Context(), key("a")))
		widget.Status.Note = "mine"
		w.ok(writer.UpdateSubresource(w.Context(), widget, "status", widget))
		stored = must(live.Get(w.Context(), "a", metav1.GetOptions{}))
		w.equal(stored.Object["status"], map[string]any{"unknown": "kept", "note": "mine"})
		w.equal(widget.ResourceVersion, stored.GetResourceVersion())
	})
}

func TestAMistakeAboutASubresourceNamesItsCause(t *testing.T) {
	inOneMode(t, func(w *world) {
		d, writer, ctx := w.putDeployment(), informer.NewWriter[*appsv1.Deployment](w.client), w.Context()
		w.says(writer.GetSubresource(ctx, d, "", new(autoscalingv1.Scale)), "needs one subresource")
		w.says(writer.UpdateSubresource(ctx, d, "scale", new(autoscalingv1.Scale), informer.Subresource("status")), "needs one subresource")
		w.says(writer.GetSubresource(ctx, d, "scale", nil), "needs a pointer")
		w.says(writer.CreateSubresource(ctx, d, "scale", (*autoscalingv1.Scale)(nil)), "needs a pointer")
		w.says(writer.GetSubresource(ctx, d, "scale", new(corev1.Pod)), `"ns/web"`, "is a Scale, not a Pod")
		w.says(writer.Evict(ctx, d, informer.FieldManager("a")), "FieldManager does not apply")
		w.equal(errors.Is(writer.Evict(ctx, d), informer.ErrNotServed), true)
		d.Name = "absent"
		w.equal(apierrors.IsNotFound(writer.GetSubresource(ctx, d, "scale", new(autoscalingv1.Scale))), true)
	})
}

func TestEvictIsForThatVeryPodAndTheCacheShowsIt(t *testing.T) {
	inEachMode(t, func(w *world) {
		plain, held, replaced := w.createPod("plain"), w.createPod("held", "example.com/hold"), w.createPod("replaced")
		pods, ctx := watch(w, informer.Filter[*corev1.Pod]{}), w.Context()
		w.start()
		w.HoldWatches()
		w.ok(w.kube.CoreV1().Pods("ns").Delete(ctx, "replaced", metav1.DeleteOptions{}))
		successor := w.createPod("replaced")

		w.ok(pods.Evict(ctx, plain, informer.DryRun()))
		w.equal(must(pods.GetLive(ctx, key("plain"))).UID, plain.UID)
		for _, p := range []*corev1.Pod{plain, plain, held, replaced} {
			w.ok(pods.Evict(ctx, p))
		}
		left := must(pods.List("", nil))
		w.equal([]any{len(left), left[0].Name, left[0].DeletionTimestamp != nil}, []any{1, "held", true})
		w.equal(must(pods.GetLive(ctx, key("replaced"))).UID, successor.UID)
	})
}

func TestEvictDoesNotWaitOutADisruptionBudget(t *testing.T) {
	inOneMode(t, func(w *world) {
		p, start := w.createPod("a"), time.Now()
		w.Fail(informertest.Fault{Resource: "pods/eviction", Err: apierrors.NewTooManyRequests("the budget is being processed", 10)})
		err := informer.NewWriter[*corev1.Pod](w.client).Evict(w.Context(), p)
		w.equal([]any{apierrors.IsTooManyRequests(err), time.Since(start)}, []any{true, time.Duration(0)})
	})
}

func TestListLiveAsksTheServer(t *testing.T) {
	inOneMode(t, func(w *world) {
		maps, ctx := watch(w, filter{LabelSelector: "k=none"}), w.Context()
		w.put("b", "2", "k=a")
		w.put("a", "1")
		w.put("ns-2/a", "3", "k=a")
		w.equal(showAll(maps.ListLive(ctx, "", nil)), "a=1 b=2 ns-2/a=3")
		w.equal(showAll(maps.ListLive(ctx, "ns", labels.Set{"k": "a"}.AsSelector())), "b=2")
		w.equal(showAll(maps.ListLive(ctx, "", labels.Nothing())), "")
		w.says(errorOf(maps.ListLive(ctx, "", labels.Set{"k": "a,k=a"}.AsSelector())), "the selector")
		w.says(errorOf(maps.ListLive(ctx, "ns/pods", nil)), "invalid namespace")
		w.says(errorOf(informer.NewWriter[*unstructured.Unstructured](w.client).ListLive(ctx, "", nil)), "NewDynamicWriter")

		all := informer.NewWriter[*Widget](w.client)
		w.equal(errors.Is(errorOf(all.ListLive(ctx, "", nil)), informer.ErrNotServed), true)
		w.install(true)
		w.putWidget("bad", "{size: large}")
		w.putWidget("good", "{size: 1}")
		w.equal(showAll(all.ListLive(ctx, "ns", nil)), "good=1 incomplete")
		w.says(errorOf(all.ListLive(ctx, "ns", nil)), "ns/bad")
		w.uninstall()
		w.installWithScope(true, "Cluster")
		w.equal(showAll(all.ListLive(ctx, "ns", nil)), "")
		w.uninstall()
		w.equal(errors.Is(errorOf(all.ListLive(ctx, "", nil)), informer.ErrNotServed), true)
	})
}
