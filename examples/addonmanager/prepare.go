package main

import (
	"context"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/reconq/reconq/informer"
)

// prepare clears what would stand in the way of applying want over live. It returns
// the object that it leaves, which may be nil, and whether that took a write.
func (m *manager) prepare(ctx context.Context, r *resource, want, live *object) (_ *object, wrote bool, _ error) {
	if live == nil {
		return nil, false, nil
	}
	if changesRole(want, live) {
		return nil, true, m.makeRoom(ctx, r, want, live)
	}
	ready := live.DeepCopy()
	clearRollingUpdate(want, ready)
	err := takeOverFields(ready)
	if err != nil || reflect.DeepEqual(ready, live) {
		return live, false, err
	}
	live, err = m.replace(ctx, r, live, ready)
	return live, true, err
}

// takeOverFields makes the manager the owner of what earlier manifests set by other
// means. Server-side apply removes a field only if nobody else owns it.
func takeOverFields(live *object) error {
	earlier := sets.New("kubectl-client-side-apply", fieldManager)
	entries := live.GetManagedFields()
	for i, e := range entries {
		isKubectl := e.Manager == "kubectl-create" || e.Manager == "kubectl" && e.Operation == metav1.ManagedFieldsOperationApply
		if isKubectl && ownsMode(e) { // A manager that owns the mode label wrote an addon's manifest.
			// csaupgrade takes only updates, and goes by name.
			entries[i].Manager, entries[i].Operation = e.Manager+"-addon", metav1.ManagedFieldsOperationUpdate
			earlier.Insert(entries[i].Manager)
		}
	}
	live.SetManagedFields(entries)
	return csaupgrade.UpgradeManagedFields(live, earlier, fieldManager)
}

func ownsMode(e metav1.ManagedFieldsEntry) bool {
	label := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "labels", modeLabel))
	return len(csaupgrade.FindFieldsOwners([]metav1.ManagedFieldsEntry{e}, e.Operation, label)) > 0
}

// clearRollingUpdate is for a Deployment that moves to Recreate, or a StatefulSet to
// OnDelete. The server refuses those beside the rollingUpdate that it filled in itself.
func clearRollingUpdate(want, live *object) {
	if want.GroupVersionKind().Group != "apps" {
		return
	}
	for _, field := range []string{"strategy", "updateStrategy"} {
		wanted, _, _ := unstructured.NestedString(want.Object, "spec", field, "type")
		current, _, _ := unstructured.NestedString(live.Object, "spec", field, "type")
		if current == "RollingUpdate" && (wanted == "Recreate" || wanted == "OnDelete") {
			_ = unstructured.SetNestedStringMap(live.Object, map[string]string{"type": wanted}, "spec", field) // It cannot fail, since spec is a map.
		}
	}
}

// changesRole reports whether want points a binding at another role, which no update may do.
func changesRole(want, live *object) bool {
	role := func(binding *object) [2]string {
		kind, _, _ := unstructured.NestedString(binding.Object, "roleRef", "kind")
		name, _, _ := unstructured.NestedString(binding.Object, "roleRef", "name")
		return [2]string{kind, name}
	}
	return isRBAC(live) && role(want) != role(live)
}

// makeRoom deletes live, once the server has found nothing against want but its name.
func (m *manager) makeRoom(ctx context.Context, r *resource, want, live *object) error {
	_, err := r.Create(ctx, want, informer.DryRun())
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	return r.Delete(ctx, live, m.writeOptions(informer.IfUnchanged())...)
}
