package apiserver_test

import (
	"fmt"
	"testing"

	authv1 "k8s.io/api/authentication/v1"
	certv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/reconq/reconq/internal/apiserver"
)

func rbacObject(kind, metadata, fields string) runtime.Object {
	return object(fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: %s, metadata: {%s}, %s}", kind, metadata, fields))
}

// granting gives the account default/me the rules, in its namespace or, for the kind ClusterRole, in all.
func granting(kind, rules string, more ...runtime.Object) apiserver.Options {
	return apiserver.Options{Objects: append(more,
		rbacObject(kind, "name: mine", "rules: ["+rules+"]"),
		rbacObject(kind+"Binding", "name: mine", "roleRef: {kind: "+kind+", name: mine}, subjects: [{kind: ServiceAccount, namespace: default, name: me}]"))}
}

func (f *fixture) me() kubernetes.Interface {
	return kubernetes.NewForConfigOrDie(f.ConfigAs(ns, "me"))
}

func TestAnAccountHasOnlyTheRightsOfItsRoles(t *testing.T) {
	for _, clientset := range []*fake.Clientset{nil, fake.NewClientset()} {
		opts := granting("Role", "{apiGroups: [''], resources: [configmaps], resourceNames: [a], verbs: [get, list, create]}", configMap("a"))
		if clientset != nil {
			opts.Fake = clientset
		}
		serve(t, opts, func(t *testing.T, f *fixture) {
			ctx, core := t.Context(), f.me().CoreV1()
			must(f.me().Discovery().ServerResourcesForGroupVersion("apps/v1"))
			must(core.ConfigMaps(ns).Get(ctx, "a", get))
			must(core.ConfigMaps(ns).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=a"}))
			refused(t, 403, errOf(core.ConfigMaps(ns).List(ctx, all)))
			refused(t, 403, errOf(core.ConfigMaps(ns).Create(ctx, configMap("a"), create)))
			refused(t, 403, errOf(core.ConfigMaps("other").Get(ctx, "a", get)))
			equal(t, "error", fmt.Sprint(errOf(core.ConfigMaps(ns).Get(ctx, "b", get))), `configmaps "b" is forbidden: `+
				`User "system:serviceaccount:default:me" cannot get resource "configmaps" in API group "" in the namespace "default"`)

			check(f.typed.RbacV1().RoleBindings(ns).Delete(ctx, "mine", remove))
			refused(t, 403, errOf(core.ConfigMaps(ns).Get(ctx, "a", get)))
		})
	}
}

func TestAnApplyThatCreatesNeedsCreateAndASubresourceItsOwnRule(t *testing.T) {
	serve(t, granting("Role", "{apiGroups: [''], resources: [configmaps, pods], verbs: [patch]}", configMap("a")), func(t *testing.T, f *fixture) {
		core, as := f.me().CoreV1(), metav1.ApplyOptions{FieldManager: "m"}
		must(core.ConfigMaps(ns).Apply(t.Context(), corev1apply.ConfigMap("a", ns), as))
		refused(t, 403, errOf(core.ConfigMaps(ns).Apply(t.Context(), corev1apply.ConfigMap("b", ns), as)))
		refused(t, 403, errOf(core.Pods(ns).ApplyStatus(t.Context(), corev1apply.Pod("a", ns), as)))
	})
}

func TestAnAggregatedRoleHasTheRulesOfThoseItSelects(t *testing.T) {
	rule := func(resource string) string {
		return "rules: [{apiGroups: [''], verbs: [list], resources: [" + resource + "]}]"
	}
	const aggregate = "aggregationRule: {clusterRoleSelectors: [{matchLabels: {in: %s}}]}, "
	serve(t, apiserver.Options{Objects: []runtime.Object{
		rbacObject("ClusterRole", "name: outer, labels: {in: inner}", fmt.Sprintf(aggregate, "outer")+rule("secrets")),
		rbacObject("ClusterRole", "name: inner, labels: {in: outer}", fmt.Sprintf(aggregate, "inner")),
		rbacObject("ClusterRole", "name: pods, labels: {in: inner}", rule("pods")),
		rbacObject("Role", "name: maps, labels: {in: inner}", rule("configmaps")),
		rbacObject("ClusterRoleBinding", "name: a", "roleRef: {kind: ClusterRole, name: outer}, subjects: [{kind: Group, name: 'system:serviceaccounts'}]"),
	}}, func(t *testing.T, f *fixture) {
		must(f.me().CoreV1().Pods("").List(t.Context(), all))
		refused(t, 403, errOf(f.me().CoreV1().Secrets("").List(t.Context(), all)))
		refused(t, 403, errOf(f.me().CoreV1().ConfigMaps("").List(t.Context(), all)))
	})
}

func TestAnAccountCannotGrantWhatItDoesNotHold(t *testing.T) {
	const rules = `{apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [create, update]},
 {apiGroups: [rbac.authorization.k8s.io], resources: [roles], resourceNames: [free], verbs: [bind, escalate]}`
	serve(t, granting("Role", rules), func(t *testing.T, f *fixture) {
		write := func(name string, rule rbacv1.PolicyRule) error {
			return errOf(f.me().RbacV1().Roles(ns).Update(t.Context(), &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: []rbacv1.PolicyRule{rule}}, update))
		}
		bind := func(kind, role string) error {
			b := &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Name: role}, RoleRef: rbacv1.RoleRef{Kind: kind, Name: role}}
			return errOf(f.me().RbacV1().RoleBindings(ns).Create(t.Context(), b, create))
		}
		unheld := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get"}}
		check(write("held", rbacv1.PolicyRule{APIGroups: []string{rbacv1.GroupName}, Resources: []string{"roles"}, Verbs: []string{"create"}}))
		refused(t, 403, write("held", unheld))
		check(write("free", unheld))
		check(bind("Role", "held"))
		check(bind("Role", "free"))
		refused(t, 403, bind("ClusterRole", "cluster-admin"))
		refused(t, 404, bind("Role", "missing"))
	})
}

func TestSigningNeedsTheRightToTheSigner(t *testing.T) {
	request := func(name, signer string) runtime.Object {
		return &certv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: certv1.CertificateSigningRequestSpec{SignerName: signer}}
	}
	const rules = `{apiGroups: [certificates.k8s.io], resources: ['*/status', '*/approval'], verbs: [patch]},
 {apiGroups: [certificates.k8s.io], resources: [signers], resourceNames: [example.com/*], verbs: [sign]}`
	serve(t, granting("ClusterRole", rules, request("a", "example.com/a"), request("b", "example.net/b")), func(t *testing.T, f *fixture) {
		write := func(name, subresource string) error {
			return errOf(f.me().CertificatesV1().CertificateSigningRequests().Patch(t.Context(), name, types.MergePatchType,
				[]byte(`{"status":{"certificate":"YQ=="}}`), patch, subresource))
		}
		check(write("a", "status"))
		refused(t, 403, write("b", "status"))
		refused(t, 403, write("a", "approval"))
	})
}

func TestATokenOrImpersonationGivesAnAccountsRights(t *testing.T) {
	account := object("{apiVersion: v1, kind: ServiceAccount, metadata: {name: me}}")
	serve(t, granting("Role", "{apiGroups: [''], resources: [pods], verbs: [list]}", account), func(t *testing.T, f *fixture) {
		accounts := f.typed.CoreV1().ServiceAccounts(ns)
		refused(t, 404, errOf(accounts.CreateToken(t.Context(), "other", &authv1.TokenRequest{}, create)))
		withToken, asMe, otherAsMe := f.Config(), f.Config(), f.ConfigAs(ns, "other")
		withToken.BearerToken = must(accounts.CreateToken(t.Context(), "me", &authv1.TokenRequest{}, create)).Status.Token
		asMe.Impersonate.UserName = "system:serviceaccount:default:me"
		otherAsMe.Impersonate = asMe.Impersonate
		for _, client := range []kubernetes.Interface{kubernetes.NewForConfigOrDie(withToken), kubernetes.NewForConfigOrDie(asMe)} {
			must(client.CoreV1().Pods(ns).List(t.Context(), all))
			refused(t, 403, errOf(client.CoreV1().Secrets(ns).List(t.Context(), all)))
		}
		refused(t, 403, errOf(kubernetes.NewForConfigOrDie(otherAsMe).CoreV1().Pods(ns).List(t.Context(), all)))
	})
}
