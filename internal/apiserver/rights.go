package apiserver

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"
)

// action returns what a request's URL asks for. Its body plays no part, so the
// create of an object has no name.
func (r *request) action() action {
	a := action{verb: r.verb, group: r.group, resource: r.plural, subresource: r.subresource, namespace: r.namespace, name: r.name}
	switch {
	case r.verb == verbCreate && r.subresource == "":
		a.name = ""
	case r.verb == verbList || r.verb == verbWatch:
		if selector, err := fields.ParseSelector(r.listOptions.FieldSelector); err == nil {
			a.name, _ = selector.RequiresExactMatch("metadata.name")
		}
	case r.group == namespaces.Group && r.plural == namespaces.Resource:
		a.namespace = r.name // A RoleBinding can give rights to its own Namespace.
	}
	return a
}

// checkRights asks for the rights that a write needs beyond its verb, which depend
// on what it would store. old is nil for a new object.
func (r *request) checkRights(old, obj *object) (err error) {
	p := r.policy
	if p == nil || r.res.Group == rbacv1.GroupName && old != nil && onlyCollectorFieldsDiffer(old, obj) {
		return nil
	}
	switch r.res.GroupResource() {
	case roles, clusterRoles:
		err = p.checkRole(r, old, obj)
	case roleBindings, clusterRoleBindings:
		err = p.checkBinding(r, obj)
	case csrs:
		err = p.checkSigner(r, old, obj)
	}
	if err != nil || old != nil || r.verb == verbCreate {
		return err
	}
	create := r.action() // An update or an apply that makes the object needs the right to create it.
	create.verb = verbCreate
	return p.check(r.user, create)
}

// onlyCollectorFieldsDiffer reports whether an update is one that the garbage collector might make.
func onlyCollectorFieldsDiffer(old, obj *object) bool {
	rest := func(obj *object) map[string]any {
		obj = editable(obj)
		obj.SetOwnerReferences(nil)
		obj.SetFinalizers(nil)
		obj.SetManagedFields(nil)
		return obj.Object
	}
	return reflect.DeepEqual(rest(old), rest(obj))
}

// checkRole lets a user write a role only if they hold its rules, or may escalate.
func (p *policy) checkRole(req *request, old, obj *object) error {
	escalate := req.action()
	escalate.verb = "escalate"
	if p.check(req.user, escalate) == nil {
		return nil
	}
	if err := p.checkHeld(req, as[rbacv1.ClusterRole](obj).Rules); err != nil {
		return err
	}
	aggregates := func(obj *object) bool {
		return obj != nil && len(get[[]any](obj.Object, "aggregationRule", "clusterRoleSelectors")) > 0
	}
	if (aggregates(old) || aggregates(obj)) && p.checkHeld(req, everything) != nil {
		return apierrors.NewForbidden(req.res.GroupResource(), req.name, errors.New("must have cluster-admin privileges to use the aggregationRule"))
	}
	return nil
}

// checkBinding lets a user write a binding only if they hold its role's rules, or may bind the role.
func (p *policy) checkBinding(req *request, obj *object) error {
	b := as[rbacv1.RoleBinding](obj)
	bind := action{verb: "bind", group: rbacv1.GroupName, resource: strings.ToLower(b.RoleRef.Kind) + "s", namespace: b.Namespace, name: b.RoleRef.Name}
	if p.check(req.user, bind) == nil {
		return nil
	}
	rules, err := p.grantedBy(b)
	if err != nil {
		return err
	}
	return p.checkHeld(req, rules)
}

func (p *policy) checkHeld(req *request, rules []rbacv1.PolicyRule) error {
	held, _ := p.rulesOf(req.user, req.namespace)
	covered, lacking := rbacvalidation.Covers(held, rules)
	if covered {
		return nil
	}
	var why strings.Builder
	fmt.Fprintf(&why, "user %q (groups=%q) is attempting to grant RBAC permissions not currently held:", req.user.name, req.user.groups)
	for _, r := range lacking {
		fmt.Fprintf(&why, "\n{APIGroups:%q, Resources:%q, ResourceNames:%q, NonResourceURLs:%q, Verbs:%q}",
			r.APIGroups, r.Resources, r.ResourceNames, r.NonResourceURLs, r.Verbs)
	}
	return apierrors.NewForbidden(req.res.GroupResource(), req.name, errors.New(why.String()))
}

// checkSigner lets a user approve or sign a request only for the signers that they have that right to.
func (p *policy) checkSigner(req *request, old, csr *object) error {
	var verb string
	switch {
	case req.subresource == subApproval:
		verb = "approve"
	case req.subresource == subStatus && !reflect.DeepEqual(old.Object["status"], csr.Object["status"]):
		verb = "sign"
	default:
		return nil
	}
	signer := get[string](old.Object, "spec", "signerName")
	domain, _, _ := strings.Cut(signer, "/")
	for _, name := range []string{signer, domain + "/*"} {
		if p.check(req.user, action{verb: verb, group: csrs.Group, resource: "signers", name: name}) == nil {
			return nil
		}
	}
	return apierrors.NewForbidden(csrs, req.name, fmt.Errorf("user not permitted to %s requests with signerName %q", verb, signer))
}
