package main

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/reconq/reconq/informer"
)

func TestMerge(t *testing.T) {
	const (
		get, list, both = `{apiGroups: [""], resources: [pods], verbs: [get]}`, `{apiGroups: [""], resources: [pods], verbs: [list]}`, `{apiGroups: [""], resources: [pods], verbs: [get, list]}`
		all, named      = `{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}`, `{apiGroups: [""], resources: [pods], verbs: [get], resourceNames: [p]}`
		x, y            = `{matchLabels: {x: "1"}}`, `{matchLabels: {z: "1"}}`
		ann, bob        = `{kind: User, name: ann}`, `{kind: Group, name: bob}`
		annInFull       = `{kind: User, name: ann, apiGroup: rbac.authorization.k8s.io}`
	)
	role := func(rules string) string { return manifest("Role", "rules: ["+rules+"]") }
	plain := manifest("ClusterRole", "rules: ["+get+"]")
	aggregated := func(selectors, rules string) string {
		return manifest("ClusterRole", "aggregationRule: {clusterRoleSelectors: ["+selectors+"]}\nrules: ["+rules+"]")
	}
	binding := func(subjects string) string { return manifest("RoleBinding", "subjects: ["+subjects+"]") }
	marked := func(m string) string {
		return rbacV1 + "kind: Role\nmetadata: {name: a, labels: " + m + ", annotations: " + m + "}"
	}

	// An empty result means that nothing is written.
	for name, c := range map[string]struct{ live, want, union, exact string }{
		"rules that mean the same":    {role(list + "," + get), role(both), "", ""},
		"a missing verb":              {role(list), role(both), role(list + "," + get), role(both)},
		"a wildcard that covers":      {role(all), role(both), "", role(both)},
		"a wanted wildcard":           {role(both), role(all), role(both + "," + all), role(all)},
		"a name that does not cover":  {role(named), role(get), role(named + "," + get), role(get)},
		"aggregated rules":            {aggregated(x, get), aggregated(x, ""), "", ""},
		"another selector":            {aggregated(x, get), aggregated(y, ""), aggregated(x+","+y, get), aggregated(y, get)},
		"a selector given twice":      {aggregated(x, ""), aggregated(y+","+y, ""), aggregated(x+","+y+","+y, ""), aggregated(y+","+y, "")},
		"a missing subject twice":     {binding(ann), binding(bob + "," + bob), binding(ann + "," + bob), binding(bob + "," + bob)},
		"a role that gains selectors": {plain, aggregated(x, ""), aggregated(x, get), aggregated(x, "")},
		"a role that loses them":      {aggregated(x, get), plain, plain, plain},
		"subjects in other words":     {binding(bob + "," + annInFull), binding(ann + "," + bob + "," + ann), "", ""},
		"another subject":             {binding(ann), binding(bob), binding(ann + "," + bob), binding(bob)},
		"empty metadata":              {role(""), marked("{}"), "", ""},
		"other metadata":              {marked("{a: live}"), marked("{a: want, b: want}"), marked("{a: live, b: want}"), marked("{a: live, b: want}")},
	} {
		t.Run(name, func(t *testing.T) {
			only := func(content string) informer.Object { m := read(t, content); return m.objects[m.keys[0]] }
			for removeExtra, result := range map[bool]string{false: c.union, true: c.exact} {
				o, got, want := options{removeExtraPermissions: removeExtra, removeExtraSubjects: removeExtra}, only(c.live), update
				if result == "" {
					result, want = c.live, none
				}
				p := o.merge(got, only(c.want))
				if diff := cmp.Diff(only(result), got, cmpopts.EquateEmpty()); diff != "" || p.operation != want {
					t.Errorf("removing extras: %v: the operation is %s, want %s; (-want +got):\n%s", removeExtra, p.operation, want, diff)
				}
				if again := o.merge(got, only(c.want)); again.operation != none {
					t.Errorf("removing extras: %v: a second run needs %v", removeExtra, again)
				}
			}
		})
	}
}
