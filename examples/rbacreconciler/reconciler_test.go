package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func roleFor(verbs string) string {
	return manifest("Role", `rules: [{apiGroups: [""], resources: [pods], verbs: [`+verbs+`]}]`)
}

func bindingOf(user, role string) string {
	return manifest("RoleBinding", "roleRef: {kind: Role, name: "+role+"}\nsubjects: [{kind: User, name: "+user+"}]")
}

// A rig is a cluster on which the reconciler has only the rights in rbac.yaml.
type rig struct {
	*informertest.Cluster
	t    *testing.T
	rbac *rbacclient.RbacV1Client
	dir  string
}

func run(t *testing.T, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithFiles("rbac.yaml"))
		test(rig{cluster, t, rbacclient.NewForConfigOrDie(cluster.Config()), t.TempDir()})
	})
}

func (r rig) check(_ any, err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r rig) save(content string) { writeFile(r.t, r.dir, "a.yaml", content) }

// tryOnce runs with -once, and returns the report.
func (r rig) tryOnce(o options, content string, opts ...informer.ClientOption) (string, error) {
	r.save(content)
	var out strings.Builder
	o.paths, o.namespace, o.period, o.once, o.out = []string{r.dir}, "shop", defaultPeriod, true, &out
	r.TakeWrites()
	err := reconq.Run(r.t.Context(), r.ConfigAs("reconq-examples", "rbacreconciler"), "rbacreconciler", o.setup, opts...)
	return out.String(), err
}

func (r rig) once(o options, content string) string {
	r.t.Helper()
	report, err := r.tryOnce(o, content)
	r.check(nil, err)
	return report
}

func (r rig) start(content string) {
	r.save(content)
	o := options{paths: []string{r.dir}, namespace: "shop", period: defaultPeriod, removeExtraPermissions: true, out: r.t.Output()}
	r.Start(func(ctx context.Context) error {
		return reconq.Run(ctx, r.ConfigAs("reconq-examples", "rbacreconciler"), "rbacreconciler", o.setup)
	})
}

func (r rig) expectWrites(want ...string) {
	r.t.Helper()
	if diff := cmp.Diff(want, r.TakeWrites()); diff != "" {
		r.t.Errorf("writes (-want +got):\n%s", diff)
	}
}

func (r rig) expectVerbs(want string) {
	r.t.Helper()
	r.Settle()
	role, err := r.rbac.Roles("shop").Get(r.t.Context(), "a", metav1.GetOptions{})
	r.check(nil, err)
	if got := verbsOf(role); got != want {
		r.t.Errorf("the role allows %s, want %s", got, want)
	}
}

func (r rig) expectBinding(user, role string) {
	r.t.Helper()
	b, err := r.rbac.RoleBindings("shop").Get(r.t.Context(), "a", metav1.GetOptions{})
	r.check(nil, err)
	if want := []rbacv1.Subject{{Kind: "User", APIGroup: rbacv1.GroupName, Name: user}}; b.RoleRef.Name != role || !slices.Equal(b.Subjects, want) {
		r.t.Errorf("%v are bound to %s, want %s to %s", b.Subjects, b.RoleRef.Name, user, role)
	}
}

func TestAbsentObjectsAreCreatedAndASecondRunWritesNothing(t *testing.T) {
	run(t, func(r rig) {
		content := roleFor("get") + bindingOf("ann", "a") + manifest("ClusterRole", "") + manifest("ClusterRoleBinding", "roleRef: {kind: ClusterRole, name: a}")
		r.once(options{}, content)
		r.expectWrites("create namespaces shop", "create roles shop/a", "create rolebindings shop/a", "create clusterroles a", "create clusterrolebindings a")
		if got := r.once(options{}, content); strings.Count(got, ": none\n") != 4 {
			r.t.Errorf("the second report is\n%s", got)
		}
		r.expectWrites()
	})
}

func TestADryRunWritesNothingAndReportsWhatARealOneDoes(t *testing.T) {
	const want = `Role shop/a: update
  missing rule: {"verbs":["list"],"apiGroups":[""],"resources":["pods"]}
  extra rule to keep: {"verbs":["get"],"apiGroups":[""],"resources":["pods"]}
RoleBinding shop/a: recreate
  missing roleRef: {"apiGroup":"rbac.authorization.k8s.io","kind":"Role","name":"b"}
  missing subject: {"kind":"User","apiGroup":"rbac.authorization.k8s.io","name":"bob"}
  extra subject to remove: {"kind":"User","apiGroup":"rbac.authorization.k8s.io","name":"ann"}
ClusterRole a: create
`
	run(t, func(r rig) {
		r.once(options{}, roleFor("get")+bindingOf("ann", "a"))
		content := roleFor("list") + bindingOf("bob", "b") + manifest("ClusterRole", "")
		dry := strings.Split(r.once(options{dryRun: true}, content), " (not done: dry run)")
		r.expectWrites()
		if done := r.once(options{}, content); done != want || strings.Join(dry, "") != want || len(dry) != 4 {
			r.t.Errorf("the reports are\n%s\nand\n%q", done, dry)
		}
		r.expectVerbs("[get list]")
		r.expectBinding("bob", "b")
	})
}

func TestOnlyALiveAnnotationProtects(t *testing.T) {
	run(t, func(r rig) {
		protect := strings.NewReplacer("{name: a}", `{name: a, annotations: {`+rbacv1.AutoUpdateAnnotationKey+`: "false"}}`)
		r.once(options{}, roleFor("get"))
		r.once(options{}, protect.Replace(roleFor("list")+bindingOf("ann", "a")))
		r.expectWrites("update roles shop/a", "create rolebindings shop/a")
		report := r.once(options{}, roleFor("watch")+bindingOf("bob", "b"))
		r.expectWrites()
		if strings.Count(report, "(not done: autoupdate is false)\n  missing r") != 2 {
			r.t.Errorf("the report is\n%s", report)
		}
	})
}

func TestABindingIsNotDeletedForOneThatTheServerRefuses(t *testing.T) {
	run(t, func(r rig) {
		r.once(options{}, bindingOf("ann", "a"))
		r.Fail(informertest.Fault{Verb: "create", Resource: "rolebindings"})
		_, err := r.tryOnce(options{}, bindingOf("ann", "b")+roleFor("get"))
		if !strings.HasPrefix(fmt.Sprint(err), "RoleBinding shop/a: ") {
			r.t.Errorf("-once gives %v", err)
		}
		r.expectBinding("ann", "a")
		r.expectVerbs("[get]") // One failure stops no other object.
	})
}

func TestRacesAndAForbiddenNamespaceAreNoFailure(t *testing.T) {
	run(t, func(r rig) {
		roles := rbacv1.Resource("roles")
		r.Fail(informertest.Fault{Resource: "namespaces", Err: apierrors.NewForbidden(roles, "shop", errors.New("no"))})
		r.Fail(informertest.Fault{Verb: "create", Resource: "roles", Times: 3, Err: apierrors.NewAlreadyExists(roles, "a")})
		r.Fail(informertest.Fault{Verb: "update", Resource: "roles", Times: 3, Err: apierrors.NewNotFound(roles, "a")})
		r.once(options{}, roleFor("get"))
		r.once(options{}, roleFor("list"))
		r.expectVerbs("[get list]")
	})
}

func TestTheControllerRepairsEditsAndDeletes(t *testing.T) {
	run(t, func(r rig) {
		r.start(roleFor("get"))
		r.expectVerbs("[get]")
		r.check(r.rbac.Roles("shop").Patch(r.t.Context(), "a", types.MergePatchType, []byte(`{"rules":[]}`), metav1.PatchOptions{}))
		r.expectVerbs("[get]")
		r.check(nil, r.rbac.Roles("shop").Delete(r.t.Context(), "a", metav1.DeleteOptions{}))
		r.expectVerbs("[get]")
	})
}

func TestTheControllerFollowsFilesThatAreValidAndStillAndPrunesNothing(t *testing.T) {
	run(t, func(r rig) {
		r.start(roleFor("get"))
		time.Sleep(time.Second) // The files now change between readings.
		for _, step := range []struct {
			content  string
			readings int
			want     string
		}{
			{roleFor("watch"), 1, "[get]"},
			{roleFor("list"), 2, "[list]"},
			{roleFor("get") + "nonsense", 3, "[list]"},
			{bindingOf("ann", "a"), 2, "[list]"},
		} {
			r.save(step.content)
			time.Sleep(time.Duration(step.readings) * defaultPeriod)
			r.expectVerbs(step.want)
		}
		r.expectBinding("ann", "a")
	})
}

func TestOnlyOnceWritesTheRulesOfAnAggregatedRole(t *testing.T) {
	run(t, func(r rig) {
		saved := manifest("ClusterRole", `aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`)
		expectRules := func(want int) {
			r.t.Helper()
			r.Settle()
			role, err := r.rbac.ClusterRoles().Get(r.t.Context(), "a", metav1.GetOptions{})
			r.check(nil, err)
			if len(role.Rules) != want {
				r.t.Errorf("the rules are %v, want %d", role.Rules, want)
			}
		}
		r.once(options{}, saved)
		expectRules(1)
		r.start(saved)
		// The aggregation controller revokes the right.
		r.check(r.rbac.ClusterRoles().Patch(r.t.Context(), "a", types.MergePatchType, []byte(`{"rules":[]}`), metav1.PatchOptions{}))
		expectRules(0)
		r.check(nil, r.rbac.ClusterRoles().Delete(r.t.Context(), "a", metav1.DeleteOptions{}))
		expectRules(0)
	})
}

func TestAShadowSaysThatNothingIsDoneAndFailsNoKey(t *testing.T) {
	run(t, func(r rig) {
		r.once(options{}, roleFor("get")+bindingOf("ann", "a"))
		var changes []string
		report, err := r.tryOnce(options{}, roleFor("list")+bindingOf("bob", "b")+manifest("ClusterRole", ""),
			informer.WithShadow(func(c informer.Change) { changes = append(changes, c.Verb) }))
		if err != nil || strings.Count(report, " (not done: shadow run)\n") != 3 || fmt.Sprint(changes) != "[update delete create]" {
			r.t.Errorf("it gives %v, the changes %v and the report\n%s", err, changes, report)
		}
		r.expectBinding("ann", "a")
	})
}
