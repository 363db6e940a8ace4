package children

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
)

// An apply removes only the fields that its own entry in managedFields had. So what the controller
// has written in any other way, before it used Children or in makeRoom, must move to that entry.

// repairManager is the field manager of makeRoom's patch. It is not the child's own, under which
// the program may also make changes that are meant to stay.
func (c *child) repairManager() string { return c.manager + "-repair" }

// takeOver gives the child's manager the fields of its predecessors, and changes nothing else in the
// object. If there are none, it returns stored itself.
func (c *child) takeOver(ctx context.Context, stored api.Object) (api.Object, error) {
	// csaupgrade takes one entry of each manager, and only an update's, so each is made that.
	predecessors := c.predecessors(stored)
	edited := (&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ManagedFields: stored.GetManagedFields()}}).DeepCopy()
	var names []string
	for i, e := range edited.ManagedFields {
		if predecessors.Has(e.Manager) && e.Subresource == "" && !c.isApplied(e) {
			e.Manager, e.Operation = fmt.Sprintf("%s/%d", c.manager, i), metav1.ManagedFieldsOperationUpdate
			edited.ManagedFields[i], names = e, append(names, e.Manager)
		}
	}
	if len(names) == 0 {
		return stored, nil
	}
	for _, name := range names {
		if err := csaupgrade.UpgradeManagedFields(edited, sets.New(name), c.manager); err != nil {
			return nil, err
		}
	}
	object, err := mergepatch.Encode(edited)
	if err != nil {
		return nil, err
	}
	return c.PatchObject(ctx, types.MergePatchType, object, preconditionOn(stored))
}

// predecessors returns the field managers that stand for the controller. On an object that it has
// yet to ensure, those include whoever wrote the reference to the owner.
func (c *child) predecessors(stored api.Object) sets.Set[string] {
	names, entries := sets.New(c.repairManager()), stored.GetManagedFields()
	if stored.GetAnnotations()[wantAnnotation] != "" && slices.ContainsFunc(entries, c.isApplied) {
		return names
	}
	names.Insert(c.manager)
	for _, e := range entries {
		metadata, _ := fieldsOf(e)["f:metadata"].(mergepatch.Document)
		references, _ := metadata["f:ownerReferences"].(mergepatch.Document)
		if references[fmt.Sprintf(`k:{"uid":%q}`, c.owner.GetUID())] != nil {
			names.Insert(e.Manager)
		}
	}
	return names
}
