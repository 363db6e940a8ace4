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
	defaults   cache.Config // It has both selectors, UnsafeDisableDeepCopy and SyncPeriod.
	namespaces map[string]cache.Config
	kinds      map[schema.GroupVersionKind]cache.ByObject
}

// settingsOf checks o, whose Scheme and Mapper are set.
func settingsOf(o cache.Options) (settings, error) {
	s := settings{
		defaults: cache.Config{
			LabelSelector:         cmp.Or(o.DefaultLabelSelector, labels.Everything()),
			FieldSelector:         cmp.Or(o.DefaultFieldSelector, fields.Everything()),
			Transform:             o.DefaultTransform,
			UnsafeDisableDeepCopy: cmp.Or(o.DefaultUnsafeDisableDeepCopy, new(false)),
			SyncPeriod:            cmp.Or(o.SyncPeriod, new(10*time.Hour)),
		},
		namespaces: maps.Clone(o.DefaultNamespaces),
		kinds:      map[schema.GroupVersionKind]cache.ByObject{},
	}
	errs := []error{
		refuseIf(o.NewInformer != nil, "NewInformer", "the cache has none of client-go's informers"),
		refuseIf(o.DefaultWatchErrorHandler != nil, "DefaultWatchErrorHandler", "the cache has no Reflector; it logs failures, and the Client's Snapshot shows them"),
		checkBookmarks("DefaultEnableWatchBookmarks", o.DefaultEnableWatchBookmarks),
		checkNamespaces("DefaultNamespaces", o.DefaultNamespaces),
	}
	for obj, by := range o.ByObject {
		name := fmt.Sprintf("ByObject[%T]", obj)
		kind, err := apiutil.GVKForObject(obj, o.Scheme)
		namespaced := false
		if err == nil {
			namespaced, err = apiutil.IsGVKNamespaced(kind, o.Mapper)
		}
		if err != nil {
			return s, fmt.Errorf("bridge: cache.Options.%s: %w", name, err)
		}
		errs = append(errs,
			refuseIf(!namespaced && by.Namespaces != nil, name+".Namespaces", "the kind is cluster-scoped"),
			checkBookmarks(name+".EnableWatchBookmarks", by.EnableWatchBookmarks),
			checkNamespaces(name+".Namespaces", by.Namespaces))
		by.Namespaces = maps.Clone(by.Namespaces)
		s.kinds[kind] = by
	}
	return s, errors.Join(errs...)
}

func refuseIf(refused bool, option, reason string) error {
	if !refused {
		return nil
	}
	return fmt.Errorf("bridge: cache.Options.%s is not supported: %s", option, reason)
}

func checkBookmarks(option string, enabled *bool) error {
	return refuseIf(enabled != nil && !*enabled, option+" = false", "bookmarks tell the cache that a quiet watch is alive")
}

func checkNamespaces(option string, namespaces map[string]cache.Config) error {
	var errs []error
	for namespace, c := range namespaces {
		errs = append(errs, checkBookmarks(fmt.Sprintf("%s[%q].EnableWatchBookmarks", option, namespace), c.EnableWatchBookmarks))
	}
	return errors.Join(errs...)
}

// configsFor returns a complete Config for each watch of a kind, by namespace. The one under
// cache.AllNamespaces is for every namespace that has no other.
func (s settings) configsFor(kind schema.GroupVersionKind, namespaced bool) map[string]cache.Config {
	by := s.kinds[kind]
	ofKind := cache.Config{
		LabelSelector: by.Label, FieldSelector: by.Field, Transform: by.Transform,
		UnsafeDisableDeepCopy: by.UnsafeDisableDeepCopy, SyncPeriod: by.SyncPeriod,
	}
	namespaces := by.Namespaces
	if namespaces == nil {
		namespaces = s.namespaces
	}
	if !namespaced || len(namespaces) == 0 {
		return map[string]cache.Config{cache.AllNamespaces: firstOf(ofKind, s.defaults)}
	}

	configs := map[string]cache.Config{}
	for namespace, own := range namespaces {
		c := firstOf(own, ofKind, s.namespaces[namespace], s.defaults)
		if namespace == cache.AllNamespaces {
			c.FieldSelector = excluding(c.FieldSelector, slices.Sorted(maps.Keys(namespaces)))
		}
		configs[namespace] = c
	}
	return configs
}

// firstOf takes each setting from the first Config that has it.
func firstOf(configs ...cache.Config) (first cache.Config) {
	for _, c := range configs {
		first.LabelSelector = cmp.Or(first.LabelSelector, c.LabelSelector)
		first.FieldSelector = cmp.Or(first.FieldSelector, c.FieldSelector)
		first.UnsafeDisableDeepCopy = cmp.Or(first.UnsafeDisableDeepCopy, c.UnsafeDisableDeepCopy)
		first.SyncPeriod = cmp.Or(first.SyncPeriod, c.SyncPeriod)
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
