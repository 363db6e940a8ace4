package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// settings are a cache's options, arranged to say how each kind is watched.
type settings struct {
	defaults   config // It has both selectors, UnsafeDisableDeepCopy and syncPeriod.
	namespaces map[string]cache.Config
	kinds      map[schema.GroupVersionKind]cache.ByObject
}

// A config is the settings of one watch. It has a period of its own, since the oldest
// controller-runtime's Config has none.
type config struct {
	cache.Config
	syncPeriod *time.Duration
}

func configOf(c cache.Config) config { return config{c, syncPeriodOfConfig(c)} }

// settingsOf checks o, whose Scheme and Mapper are set.
func settingsOf(o cache.Options) (settings, error) {
	s := settings{
		defaults: config{
			Config: cache.Config{
				LabelSelector:         cmp.Or(o.DefaultLabelSelector, labels.Everything()),
				FieldSelector:         cmp.Or(o.DefaultFieldSelector, fields.Everything()),
				Transform:             o.DefaultTransform,
				UnsafeDisableDeepCopy: cmp.Or(o.DefaultUnsafeDisableDeepCopy, new(false)),
			},
			syncPeriod: cmp.Or(o.SyncPeriod, new(10*time.Hour)),
		},
		namespaces: maps.Clone(o.DefaultNamespaces),
		kinds:      map[schema.GroupVersionKind]cache.ByObject{},
	}
	if o.NewInformer != nil {
		return s, errors.New("bridge: cache.Options.NewInformer is not supported, since the cache has none of client-go's informers: " +
			"use ByObject to filter or transform a kind, IndexField to index it, and DefaultWatchErrorHandler to hear of its failures")
	}
	for obj, by := range o.ByObject {
		kind, err := apiutil.GVKForObject(obj, o.Scheme)
		namespaced := false
		if err == nil {
			namespaced, err = apiutil.IsGVKNamespaced(kind, o.Mapper)
		}
		switch {
		case err != nil:
			return s, fmt.Errorf("bridge: cache.Options.ByObject: failed to determine if %T is namespaced: %w", obj, err)
		case !namespaced && by.Namespaces != nil:
			return s, fmt.Errorf("bridge: type %T is not namespaced, but its ByObject.Namespaces setting is not nil: leave that out", obj)
		}
		by.Namespaces = maps.Clone(by.Namespaces)
		s.kinds[kind] = by
	}
	return s, nil
}

// configsFor returns a complete config for each watch of a kind, by namespace. The one under
// cache.AllNamespaces is for every namespace that has no other.
func (s settings) configsFor(kind schema.GroupVersionKind, namespaced bool) map[string]config {
	by := s.kinds[kind]
	ofKind := config{
		Config:     cache.Config{LabelSelector: by.Label, FieldSelector: by.Field, Transform: by.Transform, UnsafeDisableDeepCopy: by.UnsafeDisableDeepCopy},
		syncPeriod: syncPeriodOfKind(by),
	}
	namespaces := by.Namespaces
	if namespaces == nil {
		namespaces = s.namespaces
	}
	if !namespaced || len(namespaces) == 0 {
		return map[string]config{cache.AllNamespaces: firstOf(ofKind, s.defaults)}
	}

	configs := map[string]config{}
	for namespace, own := range namespaces {
		c := firstOf(configOf(own), ofKind, configOf(s.namespaces[namespace]), s.defaults)
		if namespace == cache.AllNamespaces {
			c.FieldSelector = excluding(c.FieldSelector, slices.Sorted(maps.Keys(namespaces)))
		}
		configs[namespace] = c
	}
	return configs
}

// firstOf takes each setting from the first config that has it.
func firstOf(configs ...config) (first config) {
	for _, c := range configs {
		first.LabelSelector = cmp.Or(first.LabelSelector, c.LabelSelector)
		first.FieldSelector = cmp.Or(first.FieldSelector, c.FieldSelector)
		first.UnsafeDisableDeepCopy = cmp.Or(first.UnsafeDisableDeepCopy, c.UnsafeDisableDeepCopy)
		first.syncPeriod = cmp.Or(first.syncPeriod, c.syncPeriod)
		if first.Transform == nil {
			first.Transform = c.Transform
		}
	}
	return first
}

const namespaceField = "metadata.namespace"

// excluding narrows s to the objects outside the named namespaces.
func excluding(s fields.Selector, namespaces []string) fields.Selector {
	var terms []fields.Selector
	if !s.Empty() {
		terms = append(terms, s)
	}
	for _, namespace := range namespaces {
		if namespace != cache.AllNamespaces {
			terms = append(terms, fields.OneTermNotEqualSelector(namespaceField, namespace))
		}
	}
	return fields.AndSelectors(terms...)
}
