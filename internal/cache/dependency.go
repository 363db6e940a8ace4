package cache

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/run"
)

// isAbsent reports whether the object is known not to be in the cache.
func (v *View) isAbsent(key types.NamespacedName) bool {
	e, err := v.lookup(key)
	isKnown := !v.source.spec.OnDemand
	if !isKnown {
		v.source.change(func() { isKnown = v.source.isCurrentLocked(key) })
	}
	return isKnown && e == nil && err == nil
}

// object returns the key of the object that t is about, if t is about one object.
func (t *topic) object() (key types.NamespacedName, ok bool) {
	name, ok := t.query.(objectName)
	return types.NamespacedName{Namespace: t.namespace, Name: string(name)}, ok
}

// Describe implements run.Topic. It leaves out an index's key, which may be part of an object's contents.
func (t *topic) Describe() run.Dependency {
	v := t.owner.view
	kind := v.source.kindName()
	if key, ok := t.object(); ok {
		return run.Dependency{Name: fmt.Sprint(kind, " ", refOf(key)), Absent: v.isAbsent(key)}
	}
	if t.list == nil {
		return run.Dependency{Name: "each " + kind + " under a key of an index"}
	}
	name := "each " + kind
	if t.namespace != "" {
		name += " in " + t.namespace
	}
	if !t.list.selector.Empty() {
		name += " with " + t.list.selector.String()
	}
	return run.Dependency{Name: name}
}
