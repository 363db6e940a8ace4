package children

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/reconq/reconq/internal/api"
)

// mayAdopt is for an object that the owner does not control. It allows one that has the label and no controller.
func (c *child) mayAdopt(ctx context.Context, stored api.Object) error {
	if ref := metav1.GetControllerOfNoCopy(stored); ref != nil {
		return fmt.Errorf("it exists, and is not a child of %s but of another %s, %s", c.ownerName(), ref.Kind, ref.Name)
	}
	if !c.set.hasLabel(stored) {
		return fmt.Errorf("it exists, and is not a child of %s", c.ownerName())
	}
	// Caches lag each other, so it may be this very owner's deletion that has orphaned the object.
	return c.confirmOwner(ctx, false)
}

// adopt gives an object the label and the controller reference, and changes none of its values. If an earlier
// controller made the object, the same write makes that controller's fields ours.
//
// A repair sets the label and the reference too. So adopt writes only to take fields over, or if mustShow says
// that no repair will follow and Get and Fetch cannot yet see the object.
func (c *child) adopt(ctx context.Context, s *state, mustShow bool) (*state, error) {
	managers := c.takenOver(s)
	if managers == nil && (!mustShow || c.set.hasLabel(s.obj) && c.owner.controls(s.obj)) {
		return s, nil
	}
	if c.isShadow {
		imagined := api.Copy(s.obj)
		imagined.SetManagedFields(managers)
		s, err := c.examine(imagined)
		if err == nil {
			s.needsPatch = true // An apply would go by the managedFields that the server has.
		}
		return s, err
	}

	adopted, err := c.patchMetadata(ctx, s.obj, metav1.ObjectMeta{
		Labels: map[string]string{ManagerLabel: c.set.Manager}, OwnerReferences: c.withOwner(s.obj.GetOwnerReferences()), ManagedFields: managers,
	})
	if err == nil && mustShow {
		return c.examine(adopted) // The run has still not seen the values.
	}
	return c.wrote(adopted, err)
}

// notTakenOver returns the paths that stay with an earlier controller's field manager. Finalizers do because many
// operators write under the default name "manager", and another of them may have added one.
func (c *child) notTakenOver() *fieldpath.Set {
	paths := []fieldpath.Path{fieldpath.MakePathOrDie("metadata", "finalizers"), fieldpath.MakePathOrDie("status")}
	for _, row := range c.irregularities() {
		paths = append(paths, row.allocated...)
	}
	return fieldpath.NewSet(paths...)
}

// takenOver returns managedFields in which we have applied the fields of the object's earlier controller, so that
// our next apply removes those that are not wanted. That controller is whoever wrote the reference to the owner.
//
// It returns nil if there is no such controller, or if the object has any of our marks. The reference may then
// have been written by a tool that restored the object, along with fields that were never the controller's.
func (c *child) takenOver(s *state) (entries []metav1.ManagedFieldsEntry) {
	annotations := s.obj.GetAnnotations()
	if c.set.hasLabel(s.obj) || s.owners.applied.exists() || annotations[hashAnnotation] != "" || annotations[recordAnnotation] != "" {
		return nil
	}
	var earlier []string
	for _, e := range s.obj.GetManagedFields() {
		if shareOf(e).atPath(c.referencePath()).exists() {
			earlier = append(earlier, e.Manager)
		}
	}
	if len(earlier) == 0 {
		return nil
	}

	taken := fieldpath.NewSet()
	for _, e := range s.obj.GetManagedFields() {
		if e.Subresource == "" && slices.Contains(earlier, e.Manager) {
			fields := shareOf(e).set()
			moved := fields.RecursiveDifference(c.notTakenOver())
			taken, fields = taken.Union(moved), fields.Difference(moved)
			if fields.Empty() {
				continue
			}
			e.FieldsV1 = fieldsV1Of(fields)
		}
		entries = append(entries, e)
	}
	return append(entries, metav1.ManagedFieldsEntry{
		Manager: c.set.Manager, Operation: metav1.ManagedFieldsOperationApply,
		APIVersion: c.Resource.GroupVersion.String(), FieldsType: "FieldsV1", FieldsV1: fieldsV1Of(taken),
	})
}

// referencePath is the path of the reference to the owner.
func (c *child) referencePath() fieldpath.Path {
	return fieldpath.MakePathOrDie("metadata", "ownerReferences", fieldpath.KeyByFields("uid", string(c.owner.GetUID())))
}

func fieldsV1Of(set *fieldpath.Set) *metav1.FieldsV1 {
	fields := new(metav1.FieldsV1)
	_ = fields.UnmarshalJSON([]byte(encodeSet(set))) // It only keeps the bytes.
	return fields
}
