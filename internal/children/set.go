package children

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/store"
	"github.com/reconq/reconq/internal/write"
)

// These names are stored in users' clusters, and must never change.
const (
	ManagerLabel     = "reconq.github.io/managed-by"
	hashAnnotation   = "reconq.github.io/want"
	recordAnnotation = "reconq.github.io/fields"
)

// A Config says which children a Set has.
type Config struct {
	Client  *write.Client
	Type    api.Type
	Target  api.Target
	Manager string
	// View holds the objects that have the manager's label, with their managedFields.
	View *cache.View
	// Namespaces are those that View watches, or nil for all.
	Namespaces *cache.NamespaceSet
}

// A Set is the children of one resource and one manager. It is safe for concurrent use.
type Set struct {
	Config
	byOwner *cache.Index
	memory  memory
}

// NewSet returns a Set. It sends no request.
func NewSet(c Config) *Set {
	return &Set{Config: c, byOwner: c.View.NewControllerIndex(func(ref *metav1.OwnerReference) any { return idOf(ref) })}
}

// Get returns the cached child that owner controls, or nil. name is "namespace/name" for a child in a
// namespace that is not the owner's.
func (s *Set) Get(ctx context.Context, obj api.Object, name string) (api.Object, error) {
	owner, err := s.ownerOf(ctx, obj)
	if err != nil {
		return nil, fmt.Errorf("getting %v %q: %w", s.Target, name, err)
	}
	key := types.NamespacedName{Namespace: owner.GetNamespace(), Name: name}
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		key = types.NamespacedName{Namespace: namespace, Name: name}
	}
	entry, child, err := s.View.FetchEntry(ctx, key)
	if err != nil {
		return nil, err
	}
	if child == nil || !owner.controls(child) {
		entry, child = nil, nil
	}
	s.readsOf(ctx).noteOne(owner.id, key, entry)
	return child, nil
}

// Fetch returns the cached children that owner controls.
func (s *Set) Fetch(ctx context.Context, obj api.Object) ([]api.Object, error) {
	owner, err := s.ownerOf(ctx, obj)
	if err != nil {
		return nil, fmt.Errorf("fetching %v: %w", s.Target, err)
	}
	entries, err := s.entriesOf(ctx, owner)
	s.readsOf(ctx).noteAll(owner.id, entries)
	return s.View.ReadAll(entries, err)
}

// entriesOf subscribes to an owner's children, and returns them in the order of their keys without decoding them.
func (s *Set) entriesOf(ctx context.Context, owner owner) ([]*store.Entry, error) {
	// Anyone can write a reference, but a reference from another namespace names no owner.
	return s.byOwner.FetchEntries(ctx, owner.GetNamespace(), owner.id)
}

// Prune deletes owner's children, but for those that keep names.
func (s *Set) Prune(ctx context.Context, obj api.Object, keep []string) error {
	owner, err := s.ownerOf(ctx, obj)
	if err != nil {
		return fmt.Errorf("pruning %v: %w", s.Target, err)
	}
	entries, err := s.entriesOf(ctx, owner)
	if len(entries) == 0 || owner.isOrphaning() {
		return err
	}
	if owner.GetNamespace() == "" && entries[0].Key.Namespace != "" {
		if i := slices.IndexFunc(keep, func(name string) bool { return !strings.Contains(name, "/") }); i >= 0 {
			return fmt.Errorf("pruning %v: the owner is cluster-scoped, so %q needs the form namespace/name", s.Target, keep[i])
		}
	}
	kept := sets.New(keep...)
	unwanted, err := s.View.ReadAll(slices.DeleteFunc(entries, func(e *store.Entry) bool { return kept.Has(e.Key.Name) || kept.Has(e.Key.String()) }), err)
	errs := []error{err}
	for _, child := range unwanted {
		call := &write.Call{Client: s.Client, Type: s.Type, Target: s.Target, Verb: write.Deleting, Key: api.KeyOf(child), Options: write.Options{IfUnchanged: true}}
		_, err := call.Run(ctx, schema.GroupVersionKind{}, func(call *write.Call) (api.Object, error) { return nil, s.delete(ctx, call, owner, child) })
		errs = append(errs, call.Explain(err))
	}
	return errors.Join(errs...)
}

// delete is conditional on the child's version, because the garbage collector may have just orphaned the
// child. After a conflict it judges the live object.
func (s *Set) delete(ctx context.Context, call *write.Call, owner owner, child api.Object) error {
	for rereads := 0; child.GetDeletionTimestamp() == nil && owner.controls(child) && s.hasLabel(child); rereads++ {
		err := call.Delete(ctx, child)
		if !apierrors.IsConflict(err) || rereads == write.MaxRereads {
			return err
		}
		live, err := call.Refresh(ctx)
		if live == nil || live.GetUID() != child.GetUID() {
			return err
		}
		child = live
	}
	return nil
}

func (s *Set) hasLabel(obj api.Object) bool { return obj.GetLabels()[ManagerLabel] == s.Manager }
