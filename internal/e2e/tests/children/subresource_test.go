package children_test

import (
	"errors"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconq/reconq/informer"
)

func TestScale(t *testing.T) {
	t.Parallel()
	f := newFamily[*appsv1.Deployment](newRig(t))
	d := f.ensure(deployment(), applies)
	defer f.proxy.HoldWatches()()
	var scale autoscalingv1.Scale
	f.ok(f.cache.GetSubresource(f.ctx, d, "scale", &scale))
	f.equal([]any{scale.Spec.Replicas, scale.Status.Selector}, []any{int32(1), "app=a"})
	scale.Spec.Replicas = 0
	f.ok(f.cache.UpdateSubresource(f.ctx, d, "scale", &scale))
	cached := must(f.cache.Get(client.ObjectKeyFromObject(d)))
	f.equal([]any{*cached.Spec.Replicas, cached.ResourceVersion}, []any{int32(0), scale.ResourceVersion})

	f.ok(f.Prune(f.ctx, f.owner))
	f.ensure(deployment(), "GET PATCH")
	f.equal(apierrors.IsConflict(f.cache.UpdateSubresource(f.ctx, d, "scale", new(autoscalingv1.Scale))), true)
	f.equal(errors.Is(f.cache.Evict(f.ctx, d), informer.ErrNotServed), true)
}

func TestTokenBindingAndEviction(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := &corev1.ServiceAccount{ObjectMeta: r.meta("default")}
	r.ok(r.stranger.Create(r.ctx, account))
	var request authenticationv1.TokenRequest
	r.ok(informer.NewWriter[*corev1.ServiceAccount](r.client).CreateSubresource(r.ctx, account, "token", &request))
	r.equal(request.Status.Token != "", true)

	pods := informer.NewFiltered(r.client, informer.Filter[*corev1.Pod]{Namespace: r.namespace})
	r.start()
	defer r.proxy.HoldWatches()()
	pod := parse[corev1.Pod](`{metadata: {namespace: ` + r.namespace + `, labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}`)
	key, first := client.ObjectKeyFromObject(pod), must(pods.Create(r.ctx, pod))
	r.ok(pods.Evict(r.ctx, first))
	r.equal(must(pods.Get(key)) == nil, true)
	r.ok(pods.Evict(r.ctx, first))

	second, binding := must(pods.Create(r.ctx, pod)), &corev1.Binding{Target: corev1.ObjectReference{Name: "node-1"}}
	r.ok(pods.Evict(r.ctx, first))
	r.equal(apierrors.IsConflict(pods.CreateSubresource(r.ctx, first, "binding", binding)), true)
	r.ok(pods.CreateSubresource(r.ctx, second, "binding", binding))
	r.equal(must(pods.Get(key)).Spec.NodeName, "node-1")

	// No controller has seen the budget, so the server answers 429 with a Retry-After.
	r.ok(r.stranger.Status().Patch(r.ctx, second, patchOf(`status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`)))
	budget := parse[policyv1.PodDisruptionBudget](`{metadata: {namespace: ` + r.namespace + `}, spec: {minAvailable: 1, selector: {matchLabels: {app: a}}}}`)
	r.ok(r.stranger.Create(r.ctx, budget))
	r.takeRequests()
	r.equal(apierrors.IsTooManyRequests(pods.Evict(r.ctx, second)), true)
	r.equal(r.takeRequests(), "POST")

	r.ok(r.stranger.Delete(r.ctx, budget))
	r.ok(pods.Evict(r.ctx, second, informer.DryRun()))
	live := must(pods.ListLive(r.ctx, r.namespace, labels.Set{"app": "a"}.AsSelector()))
	r.equal([]any{len(live), live[0].DeletionTimestamp == nil}, []any{1, true})
	r.ok(pods.Evict(r.ctx, second))
	r.equal(must(pods.Get(key)).DeletionTimestamp != nil, true)
}
