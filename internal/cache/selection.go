package cache

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/shrink"
)

// A namespaceSelection is the namespaces whose labels a View selects. It learns them from a second View,
// of Namespaces. So selections with equal selectors share one watch, which ends when the last is closed.
type namespaceSelection struct {
	namespaces *View

	// These are guarded by the selecting View's Source.mu.
	names     shrink.Map[string, bool]
	condition condition // what is wrong with the View of Namespaces
}

// A namespaceDelta is one change to a View of namespaces.
type namespaceDelta struct {
	joined, left []string
	condition    condition
}

func (v *View) selectNamespaces(s labels.Selector) {
	c := Config{Spec: Spec{
		Target:        api.Target{GroupVersion: corev1.SchemeGroupVersion, Plural: "namespaces"},
		Type:          api.MetadataType,
		LabelSelector: s.String(), Optional: v.source.spec.Optional, Holding: namesOnly,
	}}
	if _, selectable := s.Requirements(); !selectable {
		c.Filter = func(api.Object) bool { return false } // The selector matches nothing, but its empty text would select everything.
	}
	v.selection.namespaces = v.source.registry.newView(c, v.reselect)
}

// deltaLocked sums up steps of a View of namespaces. It needs Source.mu.
func (v *View) deltaLocked(steps []step) namespaceDelta {
	delta := namespaceDelta{condition: v.health.condition()}
	for _, s := range steps {
		if s.was == nil {
			delta.joined = append(delta.joined, s.cause.Key.Name)
		} else if s.is == nil {
			delta.left = append(delta.left, s.cause.Key.Name)
		}
	}
	return delta
}

// reselect shows the objects of the namespaces that joined, and hides those that left.
func (v *View) reselect(delta namespaceDelta) {
	source, n := v.source, v.selection
	source.change(func() {
		if v.closed {
			return
		}
		b := batch{initial: true}
		for _, namespace := range delta.left {
			n.names.Delete(namespace)
			b.changes = append(b.changes, source.replayLocked(namespace)...)
		}
		for _, namespace := range delta.joined {
			n.names.Set(namespace, true)
			b.changes = append(b.changes, source.replayLocked(namespace)...)
		}
		n.condition = delta.condition
		v.applyLocked(&b)
	})
}

// selectionConditionLocked is what the selection means for the View. It needs Source.mu.
func (v *View) selectionConditionLocked() condition {
	if r := v.source.resource.Load(); r != nil && !r.Namespaced {
		return v.mistake(errNoNamespaces)
	}
	c := v.selection.condition
	if c.unavailable != nil {
		c.unavailable = fmt.Errorf("namespaces: %w", c.unavailable)
	}
	return c
}
