package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

// prune deletes an object that f does not define, unless there is any reason not to.
// One that other folders apply too is left to them.
func (m *manager) prune(ctx context.Context, f *folder, k key) error {
	addons := m.prunable[k.kind]
	if addons == nil || len(f.modelessByKey[k]) > 0 {
		return nil
	}
	cached, err := addons.Get(types.NamespacedName{Namespace: k.namespace, Name: k.name})
	if errors.Is(err, informer.ErrNotServed) {
		return nil
	}
	live, _ := cached.(*object)
	if !foldersOf(live).Has(m.id) || optedOut(live) || live.GetDeletionTimestamp() != nil {
		return err
	}
	if f.doubt != nil {
		return queue.Permanent(fmt.Errorf("not pruned: %w", f.doubt))
	}
	for _, other := range slices.Concat(f.manifests, f.modeless) {
		if err := m.objection(ctx, other, live); err != nil {
			return fmt.Errorf("not pruned: %s: %w", other.source, err)
		}
	}
	if !slices.Equal(f.files, readFiles(m.dir)) {
		return fmt.Errorf("not pruned: %s is changing", m.dir)
	}
	if len(foldersOf(live)) > 1 {
		r, err := m.resourceOf(ctx, live.GroupVersionKind())
		if err != nil {
			return err
		}
		return m.leave(ctx, r, live)
	}
	// The cache may be behind, so the server checks that this is what was judged.
	err = addons.Delete(ctx, live, m.writeOptions(informer.IfUnchanged())...)
	if err == nil {
		m.say(ctx, "Pruned", "Would prune")
	}
	return err
}

// objection returns the reason why the manifest other keeps live from being pruned, if there is such a
// reason.
func (m *manager) objection(ctx context.Context, other manifest, live *object) error {
	switch k := keyOf(live); {
	case k.kind == namespaceKind && other.GetNamespace() == k.name:
		return errors.New("this object would go with its namespace")

	case k.kind == crdKind:
		r, err := m.resourceOf(ctx, other.GroupVersionKind())
		if err == nil && r.Resource.GroupResource().String() == k.name {
			return errors.New("this object would go with its CRD")
		}
		return err

	case other.GetName() == k.name && modeOf(other.object) != "":
		// It may be live's own manifest, with a slip in its apiVersion, kind or namespace.
		// One with no mode is never applied, so there is nothing to wait for.
		r, err := m.resourceOf(ctx, other.GroupVersionKind())
		if err != nil {
			return err
		}
		successor, err := r.getLive(ctx, r.scope(keyOf(other.object)))
		switch {
		case err != nil:
			return err
		case successor == nil && !m.dryRun:
			return errors.New("this object has the same name, and does not exist yet")
		case successor != nil && successor.GetUID() == live.GetUID():
			return errors.New("this is the same object, in another API group")
		}
	}
	return nil
}
