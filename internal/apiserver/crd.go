package apiserver

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// parseDefinition returns the versions that a CRD serves. It checks no more than
// serving them needs.
func parseDefinition(res *resource, crd *object) ([]*resource, error) {
	spec, path := crd.Object["spec"], field.NewPath("spec")
	group, scope := get[string](spec, "group"), get[string](spec, "scope")
	kind, plural := get[string](spec, "names", "kind"), get[string](spec, "names", "plural")
	versions := get[[]any](spec, "versions")

	var problem *field.Error
	switch {
	case !strings.Contains(group, "."), group == crds.Group, group == apiServiceKind.Group, builtInScheme().IsGroupRegistered(group):
		problem = field.Invalid(path.Child("group"), group, "must be a domain with a dot, and not a built-in group")
	case kind == "" || plural == "" || strings.Contains(plural, "."):
		problem = field.Required(path.Child("names"), "kind and a plural with no dot are required")
	case crd.GetName() != plural+"."+group:
		problem = field.Invalid(metadataPath.Child("name"), crd.GetName(), `must be spec.names.plural+"."+spec.group`)
	case scope != "Namespaced" && scope != "Cluster":
		problem = field.NotSupported(path.Child("scope"), scope, []string{"Cluster", "Namespaced"})
	case len(versions) == 0, slices.ContainsFunc(versions, func(v any) bool { return get[string](v, "name") == "" }):
		problem = field.Required(path.Child("versions"), "at least one is required, and each needs a name")
	}
	if problem != nil {
		return nil, invalid(res, crd.GetName(), problem)
	}

	var served []*resource
	schemas := map[string]any{} // The loop fills this map before anything uses the model.
	model := customModel(schema.GroupKind{Group: group, Kind: kind}, schemas)
	for _, v := range versions {
		gvk := schema.GroupVersionKind{Group: group, Version: get[string](v, "name"), Kind: kind}
		schemas[gvk.Version] = get[any](v, "schema", "openAPIV3Schema")
		if !get[bool](v, "served") {
			continue
		}
		custom := newCustom(Resource{
			Kind:          gvk,
			Plural:        plural,
			ClusterScoped: scope == "Cluster",
			Status:        get[any](v, "subresources", "status") != nil,
		})
		custom.model, custom.crd = model, crd
		custom.listKind = cmp.Or(get[string](spec, "names", "listKind"), custom.listKind)
		if scale := get[any](v, "subresources", "scale"); scale != nil {
			custom.scale = newScalePaths(get[string](scale, "specReplicasPath"), get[string](scale, "statusReplicasPath"), get[string](scale, "labelSelectorPath"))
		}
		custom.fields = map[string]string{}
		for _, selectable := range get[[]any](v, "selectableFields") {
			label := strings.TrimPrefix(get[string](selectable, "jsonPath"), ".")
			custom.fields[label] = label
		}
		served = append(served, custom)
	}
	return served, nil
}

// define serves what a new or changed CRD says, and reports that in its status.
func (s *store) define(at ref, crd *object) {
	if !at.table.res.is(crds) || s.defined[crd.GetName()] == crd.GetGeneration() {
		return
	}
	gr, kind := schema.ParseGroupResource(crd.GetName()), get[string](crd.Object, "spec", "names", "kind")
	served, err := parseDefinition(at.table.res, crd)
	rivals := s.catalog.all(func(r *resource) bool { return r.Group == gr.Group && r.kind.Kind == kind && !r.is(gr) })

	obj := editable(crd)
	if err != nil || len(rivals) > 0 {
		setCondition(obj, "NamesAccepted", false, "KindConflict")
		setCondition(obj, "Established", false, "NotAccepted")
	} else {
		s.defined[crd.GetName()] = crd.GetGeneration()
		s.serve(gr, served)
		setIn(obj, "status", "acceptedNames", get[any](crd.Object, "spec", "names"))
		setCondition(obj, "NamesAccepted", true, "NoConflicts")
		setCondition(obj, "Established", true, "InitialNamesAccepted")
	}
	if !reflect.DeepEqual(crd.Object, obj.Object) {
		s.commit(at, obj)
	}
}

// undefine stops serving a CRD that has gone, which may free its kind for another.
func (s *store) undefine(crd *object) {
	delete(s.defined, crd.GetName())
	s.serve(schema.ParseGroupResource(crd.GetName()), nil)
	t := s.tables[crds.WithVersion("")]
	for k := range t.objects {
		s.enqueue(ref{table: t, key: k})
	}
}

// serve changes the versions of a custom resource. Its watches end, with no
// error and no deletes.
func (s *store) serve(gr schema.GroupResource, versions []*resource) {
	s.catalog.replace(gr, versions)
	if t := s.tables[gr.WithVersion("")]; t != nil {
		for w := range t.watchers {
			w.finish()
		}
	}
}

// setCondition leaves a condition alone if it already has the status.
func setCondition(obj *object, kind string, holds bool, reason string) {
	status := string(metav1.ConditionFalse)
	if holds {
		status = string(metav1.ConditionTrue)
	}
	condition := map[string]any{
		"type": kind, "status": status, "reason": reason,
		"lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
	}
	conditions := slices.Clone(get[[]any](obj.Object, "status", "conditions"))
	if i := slices.IndexFunc(conditions, func(c any) bool { return get[string](c, "type") == kind }); i < 0 {
		conditions = append(conditions, condition)
	} else if get[string](conditions[i], "status") != status {
		conditions[i] = condition
	}
	setIn(obj, "status", "conditions", conditions)
}
