package apiserver_test

import (
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a},
 spec: {selector: {matchLabels: {k: v}}, template: {metadata: {labels: {k: v}}}}}`

func TestScaleReadsAndSetsReplicas(t *testing.T) {
	serve(t, holding(deployment), func(t *testing.T, f *fixture) {
		deployments := f.typed.AppsV1().Deployments(ns)
		scale := must(deployments.GetScale(t.Context(), "a", get))
		equal(t, "scale", []any{scale.Spec.Replicas, scale.Status}, []any{int32(1), autoscalingv1.ScaleStatus{Selector: "k=v"}})
		scale.Spec.Replicas = 3
		must(deployments.UpdateScale(t.Context(), "a", scale, update))
		refused(t, 409, errOf(deployments.UpdateScale(t.Context(), "a", scale, update)))
		stored := must(deployments.Get(t.Context(), "a", get))
		equal(t, "replicas and generation", []int64{int64(*stored.Spec.Replicas), stored.Generation}, []int64{3, 2})
	})
}

func TestACRDsScaleUsesItsPaths(t *testing.T) {
	serve(t, holding(partCRD), func(t *testing.T, f *fixture) {
		must(f.parts().Create(t.Context(), part("size: S"), create))
		must(f.parts().Patch(t.Context(), "a", types.MergePatchType, []byte(`{"spec":{"replicas":2}}`), patch, "scale"))
		equal[any](t, "count", must(f.parts().Get(t.Context(), "a", get)).Object["spec"].(map[string]any)["count"], int64(2))
	})
}

func TestABindingAssignsAPodOnce(t *testing.T) {
	serve(t, holding("{apiVersion: v1, kind: Pod, metadata: {name: a}}"), func(t *testing.T, f *fixture) {
		pods, binding := f.typed.CoreV1().Pods(ns), &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Target: corev1.ObjectReference{Name: "node"}}
		check(pods.Bind(t.Context(), binding, create))
		refused(t, 409, pods.Bind(t.Context(), binding, create))
		equal(t, "node", must(pods.Get(t.Context(), "a", get)).Spec.NodeName, "node")
	})
}

func TestAnEvictionSpendsTheDisruptionBudget(t *testing.T) {
	pod := func(name, label string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: " + name + ", labels: {k: " + label + "}}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}"
	}
	const budget = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {selector: {matchLabels: {k: v}}},
 status: {observedGeneration: 1, disruptionsAllowed: 1}}`
	serve(t, holding(budget, pod("a", "v"), pod("b", "v"), pod("c", "other")), func(t *testing.T, f *fixture) {
		evict := func(name string) error {
			return f.typed.CoreV1().Pods(ns).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name}})
		}
		check(evict("a"))
		refused(t, 429, evict("b"))
		check(evict("c"))
		equal(t, "Pods left", len(must(f.typed.CoreV1().Pods(ns).List(t.Context(), all)).Items), 1)
	})
}

func TestAPIServicesAreServed(t *testing.T) {
	serve(t, holding("{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.example.com}}"), func(t *testing.T, f *fixture) {
		services := f.dynamic.Resource(schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"})
		equal(t, "listed", len(must(services.List(t.Context(), all)).Items), 1)
	})
}
