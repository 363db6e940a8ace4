package informer_test

import (
	"errors"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/reconq/reconq/informer"
)

func TestModifyKeepsUnknownFieldsInsideListItems(t *testing.T) {
	r := anyMode(t)
	r.installWidgets()
	r.putWidget("w", "{shape: round, parts: [{name: a, tint: red}, {name: b, count: 1, tint: green}, {name: c, tint: blue}]}")
	widgets := watch[*Widget](r)
	r.start()
	for _, step := range []struct {
		change func(*Widget)
		want   string
	}{
		{func(w *Widget) { w.Spec.Parts[1].Count = 2 },
			"{shape: round, parts: [{name: a, tint: red}, {name: b, count: 2, tint: green}, {name: c, tint: blue}]}"},
		{func(w *Widget) { w.Spec.Parts = []Part{w.Spec.Parts[2], {Name: "d"}, w.Spec.Parts[1], w.Spec.Parts[0]} },
			"{shape: round, parts: [{name: c, tint: blue}, {name: d}, {name: b, count: 2, tint: green}, {name: a, tint: red}]}"},
		{func(w *Widget) { w.Spec.Parts = w.Spec.Parts[2:] },
			"{shape: round, parts: [{name: b, count: 2, tint: green}, {name: a, tint: red}]}"},
		{func(w *Widget) { w.Spec.Parts = nil }, "{shape: round}"},
	} {
		must(widgets.Modify(r.ctx, must(widgets.Get(r.key("w")))(t), step.change))(t)
		live := must(r.theirWidgets().Get(r.ctx, "w", metav1.GetOptions{}))(t)
		equal(t, "the spec", live.Object["spec"], r.rawWidget("w", step.want).Object["spec"])
	}
}

func TestModifyUnderATransformKeepsWhatWasTrimmed(t *testing.T) {
	r := anyMode(t)
	r.put(r.configMap("a"))
	maps := informer.NewFiltered(r.client, informer.Filter[*corev1.ConfigMap]{
		Namespace: r.namespace,
		Transform: func(m *corev1.ConfigMap) *corev1.ConfigMap { m.Data = nil; return m },
	})
	r.start()
	stale := must(maps.Get(r.key("a")))(t)
	add := func(m *corev1.ConfigMap) { m.Data["l"] = "w" }
	equal(t, "the answer", shows(t, maps, must(maps.Modify(r.ctx, stale, add))(t)).Data, map[string]string{"k": "v", "l": "w"})

	trimmed := must(maps.Get(r.key("a")))(t)
	equal(t, "the cached data", trimmed.Data, nil)
	if _, err := maps.Modify(r.ctx, stale, add); !apierrors.IsConflict(err) {
		t.Errorf("Modify of a stale object = %v, want a conflict", err)
	}
	if _, err := maps.Update(r.ctx, trimmed); err == nil {
		t.Error("Update sent a trimmed object")
	}
}

func TestModifyOfAStaleOrDeletedObjectFails(t *testing.T) {
	r := anyMode(t)
	maps, stale := informer.NewWriter[*corev1.ConfigMap](r.client), r.put(r.configMap("a"))
	change := func(m *corev1.ConfigMap) { m.Data["k"] = "ours" }
	r.edit("a", "theirs")
	if _, err := maps.Modify(r.ctx, stale, change); !apierrors.IsConflict(err) {
		t.Errorf("Modify = %v, want a conflict", err)
	}
	r.remove("a")
	if _, err := maps.Modify(r.ctx, stale, change); !apierrors.IsNotFound(err) {
		t.Errorf("Modify = %v, want a 404", err)
	}
}

func TestEveryPatchTypeCanBeConditional(t *testing.T) {
	r := anyMode(t)
	maps := informer.NewWriter[*corev1.ConfigMap](r.client)
	stale := r.put(r.configMap("a"))
	for patchType, patch := range map[types.PatchType]string{
		types.JSONPatchType:           `[{"op":"replace","path":"/data/k","value":"ours"}]`,
		types.MergePatchType:          `{"data":{"k":"ours"}}`,
		types.StrategicMergePatchType: `{"data":{"k":"ours"}}`,
	} {
		r.edit("a", "theirs")
		if _, err := maps.Patch(r.ctx, stale, patchType, []byte(patch), informer.IfUnchanged()); !apierrors.IsConflict(err) {
			t.Errorf("a conditional %s = %v, want a conflict", patchType, err)
		}
		fresh := must(maps.Patch(r.ctx, stale, patchType, []byte(patch)))(t)
		equal(t, string(patchType), fresh.Data["k"], "ours")
		must(maps.Patch(r.ctx, fresh, patchType, []byte(patch), informer.IfUnchanged()))(t)
	}
}

func TestApplyOwnsPrunesAndTakesOverFields(t *testing.T) {
	r := anyMode(t)
	maps := informer.NewWriter[*corev1.ConfigMap](r.client)
	created := must(maps.Create(r.ctx, r.configMap("a"), informer.FieldManager("creator")))(t)
	equal(t, "the manager", created.ManagedFields[0].Manager, "creator")
	apply := func(key string, opts ...informer.WriteOption) (*corev1.ConfigMap, error) {
		return maps.Apply(r.ctx, corev1ac.ConfigMap("a", r.namespace).WithData(map[string]string{key: "ours"}), "applier", opts...)
	}
	equal(t, "the data", must(apply("l"))(t).Data, map[string]string{"k": "v", "l": "ours"})
	if _, err := apply("k"); !apierrors.IsConflict(err) {
		t.Errorf("Apply = %v, want a conflict", err)
	}
	equal(t, "the data", must(apply("k", informer.Force()))(t).Data, map[string]string{"k": "ours"})
}

func TestStatusWritesChangeOnlyTheStatus(t *testing.T) {
	r := anyMode(t)
	r.installWidgets()
	widgets := watch[*Widget](r)
	catchUp := holdWatches(r, widgets)
	w := must(widgets.Apply(r.ctx, r.rawWidget("w", "{size: 1}"), "test"))(t)
	w = shows(t, widgets, must(widgets.ModifyStatus(r.ctx, w, func(w *Widget) { w.Status.Message = "modified" }))(t))
	equal(t, "the message", w.Status.Message, "modified")
	w.Spec.Size, w.Status.Message = 3, "updated"
	w = shows(t, widgets, must(widgets.UpdateStatus(r.ctx, w))(t))
	equal(t, "the message", w.Status.Message, "updated")
	equal(t, "the size", w.Spec.Size, 1)
	catchUp(&Widget{ObjectMeta: r.meta("last")}, "add w", "update w", "update w")
}

func TestAMissingSubresourceIsNotAMissingObject(t *testing.T) {
	r := anyMode(t)
	r.installWidgets()
	widgets := informer.NewWriter[*Widget](r.client)
	w := must(widgets.Create(r.ctx, &Widget{ObjectMeta: r.meta("w")}))(t)
	_, builtIn := informer.NewWriter[*corev1.ConfigMap](r.client).UpdateStatus(r.ctx, r.put(r.configMap("a")))
	_, custom := widgets.Patch(r.ctx, w, types.MergePatchType, []byte(`{}`), informer.Subresource("scale"))
	for what, err := range map[string]error{"a ConfigMap's status": builtIn, "a Widget's scale": custom} {
		if !errors.Is(err, informer.ErrNotServed) || apierrors.IsNotFound(err) {
			t.Errorf("writing %s = %v, want ErrNotServed and no 404", what, err)
		}
	}
}

func TestAnApprovalIsReadAtOnce(t *testing.T) {
	r := anyMode(t)
	csrs := watchOwn[*certv1.CertificateSigningRequest](r)
	catchUp := holdWatches(r, csrs)
	csr := must(csrs.Create(r.ctx, r.csr("a")))(t)
	csr = shows(t, csrs, must(csrs.Modify(r.ctx, csr, func(csr *certv1.CertificateSigningRequest) {
		csr.Status.Conditions = []certv1.CertificateSigningRequestCondition{{Type: certv1.CertificateApproved, Status: corev1.ConditionTrue}}
	}, informer.Subresource("approval")))(t))
	equal(t, "conditions", len(csr.Status.Conditions), 1)
	catchUp(r.csr("last"), "add "+csr.Name, "update "+csr.Name)
}

func TestScalingIsReadAtOnceThoughTheAnswerIsAScale(t *testing.T) {
	r := anyMode(t)
	deployments := watch[*appsv1.Deployment](r)
	catchUp := holdWatches(r, deployments)
	scale := informer.Subresource("scale")
	d := must(deployments.Create(r.ctx, r.deployment("a")))(t)
	d = shows(t, deployments, must(deployments.Patch(r.ctx, d, types.MergePatchType, []byte(`{"spec":{"replicas":3}}`), scale))(t))
	equal(t, "replicas", *d.Spec.Replicas, 3)
	d = shows(t, deployments, must(deployments.Modify(r.ctx, d, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(5)) }, scale))(t))
	equal(t, "replicas", *d.Spec.Replicas, 5)
	catchUp(r.deployment("last"), "add a", "update a", "update a")
}
