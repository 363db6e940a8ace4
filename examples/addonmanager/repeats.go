package main

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/reconq/reconq/informer"
)

// applyWithRepeats is server-side apply, also for a manifest that gives a variable or
// a port twice. The server stores such a list, and both items may matter, but it
// refuses to apply one. So it merges the rest in a dry run, and the list is sent whole.
func (m *manager) applyWithRepeats(ctx context.Context, r *resource, want, live *object) (*object, error) {
	rest := want.DeepCopy()
	if scheme.Scheme.Recognizes(want.GroupVersionKind()) { // A custom resource's lists have rules of their own.
		visitRepeats(want.Object, rest.Object, func(parent map[string]any, field string, _ []any) { delete(parent, field) })
	}
	switch {
	case reflect.DeepEqual(rest, want):
		return r.Apply(ctx, want, fieldManager, m.writeOptions(informer.Force())...)
	case live == nil:
		return r.Create(ctx, want, m.writeOptions(informer.FieldManager(fieldManager))...)
	}
	merged, err := r.Apply(ctx, rest, fieldManager, informer.Force(), informer.DryRun())
	if err != nil {
		return nil, err
	}
	visitRepeats(want.Object, merged.Object, func(parent map[string]any, field string, list []any) { parent[field] = list })
	merged.SetManagedFields(live.GetManagedFields())
	merged.SetGeneration(live.GetGeneration())
	return m.replace(ctx, r, live, merged)
}

// visitRepeats calls visit for each list in want that repeats an item's key, with the
// map that holds that list's place in other. It finds containers in other by name.
func visitRepeats(want, other map[string]any, visit func(parent map[string]any, field string, list []any)) {
	for field, value := range want {
		switch value := value.(type) {
		case map[string]any:
			if inner, ok := other[field].(map[string]any); ok {
				visitRepeats(value, inner, visit)
			}
		case []any:
			if repeats(field, value) {
				visit(other, field, value)
				continue
			}
			others, _ := other[field].([]any)
			byName := map[string]map[string]any{}
			for _, item := range others {
				byName[nameOf(item)] = fieldsOf(item)
			}
			for _, item := range value {
				if name := nameOf(item); name != "" && byName[name] != nil {
					visitRepeats(fieldsOf(item), byName[name], visit)
				}
			}
		}
	}
}

// repeats knows the lists of a Pod's spec in which the server allows a key twice.
func repeats(field string, list []any) bool {
	seen := map[string]bool{}
	for _, item := range list {
		var key string
		switch fields := fieldsOf(item); {
		case field == "env" || field == "imagePullSecrets":
			key = nameOf(item)
		case field == "hostAliases":
			key = fmt.Sprint(fields["ip"])
		case field == "ports" && fields["containerPort"] != nil:
			protocol, _ := fields["protocol"].(string)
			key = fmt.Sprint(fields["containerPort"], cmp.Or(protocol, "TCP"))
		default:
			return false
		}
		seen[key] = true
	}
	return len(seen) < len(list)
}

func fieldsOf(value any) map[string]any {
	fields, _ := value.(map[string]any)
	return fields
}

func nameOf(item any) string {
	name, _ := fieldsOf(item)["name"].(string)
	return name
}
