package apiserver

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"
)

// An action is what RBAC allows or forbids.
type action struct {
	verb                         string
	group, resource, subresource string
	namespace, name              string
}

// everything are the rules of cluster-admin.
var everything = []rbacv1.PolicyRule{
	{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}},
	{Verbs: []string{"*"}, NonResourceURLs: []string{"*"}},
}

// A policy is a cluster's RBAC objects at one moment. It holds Roles and
// ClusterRoleBindings in the Go types of their counterparts, which have the same fields.
type policy struct {
	roles    map[key]*rbacv1.ClusterRole // A ClusterRole's key has no namespace.
	bindings []*rbacv1.RoleBinding       // A ClusterRoleBinding has no namespace.
}

// newPolicy reads the RBAC objects with list.
func newPolicy(list func(*resource) ([]*object, error)) (*policy, error) {
	p := &policy{roles: map[key]*rbacv1.ClusterRole{
		{Name: "cluster-admin"}: {Rules: everything},
	}}
	for _, gr := range []schema.GroupResource{clusterRoles, roles, clusterRoleBindings, roleBindings} {
		objects, err := list(builtIns()[gr.WithVersion("v1")])
		if err != nil {
			return nil, err
		}
		for _, obj := range objects {
			if gr == roles || gr == clusterRoles {
				p.roles[keyOf(obj)] = as[rbacv1.ClusterRole](obj)
			} else {
				p.bindings = append(p.bindings, as[rbacv1.RoleBinding](obj))
			}
		}
	}
	return p, nil
}

// as converts a built-in object, which has already passed through its Go type.
func as[T any](obj *object) *T {
	typed := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed) // What came from the Go type converts back to it.
	return typed
}

// check returns a real server's 403 unless the user may do the action.
func (p *policy) check(u user, a action) error {
	resource := path.Join(a.resource, a.subresource)
	want := rbacv1.PolicyRule{Verbs: []string{a.verb}, APIGroups: []string{a.group}, Resources: []string{resource}, ResourceNames: []string{a.name}}
	held, missingRoles := p.rulesOf(u, a.namespace)
	if covered, _ := rbacvalidation.Covers(held, []rbacv1.PolicyRule{want}); covered {
		return nil
	}
	why := fmt.Sprintf("User %q cannot %s resource %q in API group %q ", u.name, a.verb, resource, a.group)
	if a.namespace == "" {
		why += "at the cluster scope"
	} else {
		why += fmt.Sprintf("in the namespace %q", a.namespace)
	}
	if len(missingRoles) > 0 {
		why += ": RBAC: " + utilerrors.NewAggregate(missingRoles).Error()
	}
	return apierrors.NewForbidden(schema.GroupResource{Group: a.group, Resource: a.resource}, a.name, errors.New(why))
}

// rulesOf returns what a user may do in a namespace, or in all if it is "".
func (p *policy) rulesOf(u user, namespace string) (rules []rbacv1.PolicyRule, missingRoles []error) {
	if u.isAdmin() {
		return everything, nil
	}
	for _, b := range p.bindings {
		names := func(s rbacv1.Subject) bool { return isSubject(u, s, b.Namespace) }
		if b.Namespace != "" && b.Namespace != namespace || !slices.ContainsFunc(b.Subjects, names) {
			continue
		}
		granted, err := p.grantedBy(b)
		if err != nil {
			missingRoles = append(missingRoles, err)
		}
		rules = append(rules, granted...)
	}
	return rules, missingRoles
}

func isSubject(u user, s rbacv1.Subject, bindingNamespace string) bool {
	switch s.Kind {
	case rbacv1.UserKind:
		return u.name == s.Name
	case rbacv1.GroupKind:
		return slices.Contains(u.groups, s.Name)
	case rbacv1.ServiceAccountKind:
		return u.name == accountName(s.Namespace, s.Name) || s.Namespace == "" && u.name == accountName(bindingNamespace, s.Name)
	default:
		return false
	}
}

// grantedBy returns the rules of the role that a binding names.
func (p *policy) grantedBy(b *rbacv1.RoleBinding) ([]rbacv1.PolicyRule, error) {
	k := key{Name: b.RoleRef.Name}
	if b.RoleRef.Kind != "ClusterRole" {
		k.Namespace = b.Namespace
	}
	if p.roles[k] == nil {
		return nil, apierrors.NewNotFound(rbacv1.Resource(strings.ToLower(b.RoleRef.Kind)), k.Name)
	}
	return p.aggregate(k, map[key]bool{}), nil
}

// aggregate returns a role's rules. Those of an aggregated ClusterRole are the rules
// of the roles that it selects, which a real cluster's controller copies into it.
func (p *policy) aggregate(k key, seen map[key]bool) (rules []rbacv1.PolicyRule) {
	seen[k] = true
	role := p.roles[k]
	if role.AggregationRule == nil {
		return role.Rules
	}
	for _, s := range role.AggregationRule.ClusterRoleSelectors {
		for other, candidate := range p.roles {
			if other.Namespace == "" && !seen[other] && selects(&s, candidate.Labels) {
				rules = append(rules, p.aggregate(other, seen)...)
			}
		}
	}
	return rules
}

// selects is false for a selector that is nil or malformed.
func selects(s *metav1.LabelSelector, set labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(s)
	return err == nil && selector.Matches(set)
}
