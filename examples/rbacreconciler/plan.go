package main

import (
	"encoding/json"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/reconq/reconq/informer"
)

// An operation is the write that an object needs.
type operation string

const (
	none     operation = "none"
	create   operation = "create"
	update   operation = "update"
	recreate operation = "recreate"
)

// A plan says what an object needs, and why.
type plan struct {
	operation   operation
	differences []string
}

// merge changes live into what an update should store, and returns the plan.
// The objects have the same Go type.
func (o *options) merge(live, want informer.Object) plan {
	p, before := plan{operation: none}, live.DeepCopyObject()
	live.SetLabels(labels.Merge(want.GetLabels(), live.GetLabels())) // The live value wins.
	live.SetAnnotations(labels.Merge(want.GetAnnotations(), live.GetAnnotations()))
	switch live := live.(type) {
	case *rbacv1.Role:
		live.Rules = p.rules(live.Rules, want.(*rbacv1.Role).Rules, false, o.removeExtraPermissions)
	case *rbacv1.ClusterRole:
		want := want.(*rbacv1.ClusterRole)
		isAggregated := live.AggregationRule != nil && want.AggregationRule != nil
		live.Rules = p.rules(live.Rules, want.Rules, isAggregated, o.removeExtraPermissions)
		live.AggregationRule = p.aggregation(live.AggregationRule, want.AggregationRule, o.removeExtraPermissions)
	case *rbacv1.RoleBinding:
		want := want.(*rbacv1.RoleBinding)
		p.roleRef(live.RoleRef, want.RoleRef)
		live.Subjects = p.subjects(live.Subjects, want.Subjects, o.removeExtraSubjects)
	case *rbacv1.ClusterRoleBinding:
		want := want.(*rbacv1.ClusterRoleBinding)
		p.roleRef(live.RoleRef, want.RoleRef)
		live.Subjects = p.subjects(live.Subjects, want.Subjects, o.removeExtraSubjects)
	}
	if p.operation == none && !equality.Semantic.DeepEqual(before, live) {
		p.operation = update
	}
	return p
}

// rules compares by meaning: what is missing or extra is one verb on one resource or URL.
func (p *plan) rules(live, want []rbacv1.PolicyRule, isAggregated, removeExtra bool) []rbacv1.PolicyRule {
	_, missing := validation.Covers(live, want)
	var extra []rbacv1.PolicyRule
	if !isAggregated { // Otherwise the live rules are the aggregation controller's.
		_, extra = validation.Covers(want, live)
	}
	return mergeList(p, "rule", live, want, missing, extra, removeExtra)
}

func (p *plan) aggregation(live, want *rbacv1.AggregationRule, removeExtra bool) *rbacv1.AggregationRule {
	has, wants := selectorsOf(live), selectorsOf(want)
	merged := mergeList(p, "selector", has, wants, without(wants, has), without(has, wants), removeExtra || want == nil)
	if want == nil {
		return nil
	}
	return &rbacv1.AggregationRule{ClusterRoleSelectors: merged}
}

func selectorsOf(rule *rbacv1.AggregationRule) []metav1.LabelSelector {
	if rule == nil {
		return nil
	}
	return rule.ClusterRoleSelectors
}

// roleRef plans a new binding if the role differs, since that cannot be changed.
func (p *plan) roleRef(live, want rbacv1.RoleRef) {
	if live != want {
		p.operation = recreate
		note(p, "missing roleRef", []rbacv1.RoleRef{want})
	}
}

// subjects never carries a live subject over to another role.
func (p *plan) subjects(live, want []rbacv1.Subject, removeExtra bool) []rbacv1.Subject {
	return mergeList(p, "subject", live, want, distinct(without(want, live)), distinct(without(live, want)), removeExtra || p.operation == recreate)
}

// mergeList notes what is missing and extra, and returns what the live list should be.
func mergeList[E any](p *plan, what string, live, want, missing, extra []E, removeExtra bool) []E {
	note(p, "missing "+what, missing)
	if !removeExtra {
		note(p, "extra "+what+" to keep", extra)
		return append(live, missing...)
	}
	note(p, "extra "+what+" to remove", extra)
	if len(missing)+len(extra) == 0 {
		return live
	}
	return want
}

// without returns the items of list that are not among others.
func without[E any](list, others []E) []E {
	seen := map[string]bool{}
	for _, item := range others {
		seen[text(item)] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(item E) bool { return seen[text(item)] })
}

// distinct drops repeats, which kubectl does for subjects but not for selectors.
func distinct[E any](list []E) []E {
	seen := map[string]bool{}
	return slices.DeleteFunc(list, func(item E) bool {
		isSeen := seen[text(item)]
		seen[text(item)] = true
		return isSeen
	})
}

func note[E any](p *plan, what string, items []E) {
	for _, item := range items {
		p.differences = append(p.differences, fmt.Sprintf("%s: %s", what, text(item)))
	}
}

// text returns the JSON of an API type, which is the same for equal values.
func text[E any](item E) string {
	data, _ := json.Marshal(item) // API types always encode.
	return string(data)
}
