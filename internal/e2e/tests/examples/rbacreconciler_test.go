package examples

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/reconq/reconq/internal/e2e/harness"
)

var rbacSeeds = flag.Uint64("rbac-seeds", 1, "how many seeds to compare rbacreconciler with kubectl on")

func TestRBACReconciler(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Listing)
	binary, account := harness.Build(t, "rbacreconciler"), harness.Kubeconfig(t, s.ExampleAccount(t, "rbacreconciler"))
	start := func(t *testing.T, args ...string) *harness.Process {
		return harness.Run(t, binary, append([]string{"-kubeconfig", account}, args...)...)
	}

	for seed := range *rbacSeeds {
		t.Run(fmt.Sprint("it leaves what kubectl leaves with seed ", seed), func(t *testing.T) { compareWithKubectl(t, s, start, seed) })
	}

	file := filepath.Join(t.TempDir(), "binding.yaml")
	save := func(t *testing.T, role, subject string) {
		const binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b, namespace: shop}, roleRef: {kind: ClusterRole, name: %s}, subjects: [%s]}"
		if err := os.WriteFile(file, fmt.Appendf(nil, binding, role, subject), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(t *testing.T, want string) {
		t.Helper()
		awaitKubectl(t, s, want, "get", "rolebindings", "-n", "shop", "-o", "jsonpath={.items[*].roleRef.name} {.items[*].subjects[*].name}")
	}
	t.Run("it repairs a binding, and keeps it if its replacement is invalid", func(t *testing.T) {
		save(t, "view", "{kind: User, name: ann}")
		p := start(t, "-f", file)
		expect(t, "view ann")
		s.Kubectl(t, "patch", "rolebinding", "b", "-n", "shop", "-p", `{"subjects":[{"kind":"User","name":"bob"}]}`)
		expect(t, "view bob ann")
		s.Kubectl(t, "delete", "rolebinding", "b", "-n", "shop", "--wait=false")
		expect(t, "view ann")
		stopWithinRights(t, p)

		save(t, "edit", "{kind: Usr, name: ann}")
		if p := start(t, "-f", file, "-once"); p.Wait() != 1 || !strings.Contains(p.Log(), "subjects[0].kind") {
			t.Error("an invalid binding is not reported as a failure")
		}
		expect(t, "view ann")
	})
}

// compareWithKubectl gives kubectl and the example twins of the same live and wanted objects,
// for each choice of the two flags.
func compareWithKubectl(t *testing.T, s *harness.Server, start func(*testing.T, ...string) *harness.Process, seed uint64) {
	admin := harness.Kubeconfig(t, s.Config())
	var comparisons []func()
	outcomes := map[string]int{}
	for i, flags := range [][]string{nil, {"--remove-extra-permissions"}, {"--remove-extra-subjects"}, {"--remove-extra-permissions", "--remove-extra-subjects"}} {
		stream := seed*4 + uint64(i)
		theirs, ours := newRBACCase(t, s, "kubectl", stream), newRBACCase(t, s, "example", stream)
		// kubectl sends 5 requests a second, so the four run side by side.
		kubectl := harness.Run(t, filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"),
			append([]string{"auth", "reconcile", "--kubeconfig", admin, "--cache-dir", t.TempDir(), "-f", theirs.file}, flags...)...)
		once := func(more ...string) string {
			p := start(t, slices.Concat([]string{"-once", "-f", ours.file}, flags, more)...)
			if code := p.Wait(); code != 0 {
				t.Fatalf("%v: exit code %d", flags, code)
			}
			return strings.Join(regexp.MustCompile(`(?m)^((Cluster)?Role|  ).*\n`).FindAllString(p.Log(), -1), "")
		}

		before, dry := ours.live(), once("-dry-run")
		expectSame(t, "the objects before and after a dry run", before, ours.live())
		report := once()
		expectSame(t, "the reports of a dry run and a real one", strings.ReplaceAll(dry, " (not done: dry run)", ""), report)
		after := ours.live()
		once()
		expectSame(t, "the objects before and after a second run", after, ours.live())
		for _, outcome := range regexp.MustCompile(`(?m): (none|create|update|recreate|autoupdate is false)\)?$`).FindAllStringSubmatch(report, -1) {
			outcomes[outcome[1]]++
		}
		comparisons = append(comparisons, func() {
			if code := kubectl.Wait(); code != 0 {
				t.Fatalf("%v: kubectl's exit code is %d", flags, code)
			}
			expectSame(t, fmt.Sprint("what kubectl and the example leave with ", flags), theirs.result(), ours.result())
		})
	}
	for _, compare := range comparisons {
		compare()
	}
	t.Log(outcomes)
	if len(outcomes) != 5 {
		t.Error("the random objects do not reach the four operations and a protected object")
	}
}

func expectSame[T any](t *testing.T, what string, a, b T) {
	t.Helper()
	if diff := cmp.Diff(a, b); diff != "" {
		t.Errorf("%s differ:\n%s", what, diff)
	}
}

// An rbacCase is some random live objects, and a file that wants others under their names.
// Two with the same stream of random numbers differ only in the prefix of every name.
type rbacCase struct {
	t            *testing.T
	client       dynamic.Interface
	prefix, file string
	before       map[string]*unstructured.Unstructured
}

var rbacKinds = []string{"Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"}

func newRBACCase(t *testing.T, s *harness.Server, tool string, stream uint64) *rbacCase {
	c := &rbacCase{t: t, client: dynamic.NewForConfigOrDie(s.Config()), prefix: fmt.Sprintf("%s-%d-", tool, stream), file: filepath.Join(t.TempDir(), "wanted.json")}
	s.Kubectl(t, "create", "namespace", c.prefix+"old")
	r := rbacRandom{rand.New(rand.NewPCG(stream, 0))}
	var wanted []byte
	for i := range 32 {
		kind, namespace := rbacKinds[i%4], c.prefix+"old"
		live, want := r.object(kind), r.object(kind)
		switch r.IntN(8) {
		case 0:
			live, namespace = nil, c.prefix+"new"
		case 1:
			want = live.DeepCopy()
		}
		if strings.HasPrefix(kind, "Cluster") {
			namespace = ""
		}
		want.SetName(fmt.Sprint(c.prefix, i))
		want.SetNamespace(namespace)
		data, err := json.Marshal(want)
		wanted = append(wanted, data...)
		if err == nil && live != nil {
			live.SetName(want.GetName())
			_, err = c.resource(kind).Namespace(namespace).Create(t.Context(), live, metav1.CreateOptions{})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(c.file, wanted, 0o600); err != nil {
		t.Fatal(err)
	}
	c.before = c.live()
	return c
}

func (c *rbacCase) resource(kind string) dynamic.NamespaceableResourceInterface {
	return c.client.Resource(rbacv1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s"))
}

// live returns the case's objects, by their names less the prefix.
func (c *rbacCase) live() map[string]*unstructured.Unstructured {
	objects := map[string]*unstructured.Unstructured{}
	for _, kind := range rbacKinds {
		list, err := c.resource(kind).List(c.t.Context(), metav1.ListOptions{})
		if err != nil {
			c.t.Fatal(err)
		}
		for _, obj := range list.Items {
			if name, ok := strings.CutPrefix(obj.GetName(), c.prefix); ok {
				objects[name] = &obj
			}
		}
	}
	return objects
}

// result returns each object's content, with lists in their order, and whether it was written or replaced.
func (c *rbacCase) result() map[string]*unstructured.Unstructured {
	objects := c.live()
	for name, obj := range objects {
		before, existed := c.before[name]
		obj.Object["metadata"] = map[string]any{
			"namespace": strings.TrimPrefix(obj.GetNamespace(), c.prefix), "labels": obj.GetLabels(), "annotations": obj.GetAnnotations(),
			"isUnwritten":  existed && before.GetResourceVersion() == obj.GetResourceVersion(),
			"isSameObject": existed && before.GetUID() == obj.GetUID(),
		}
	}
	return objects
}

// rbacRandom draws from few values, so that rules often cover each other. It spells out every
// apiGroup: kubectl does not default them, and takes a subject with none for a missing one.
type rbacRandom struct{ *rand.Rand }

// drawSome returns from least to 2 of the values, perhaps with repeats.
func drawSome[T any](r rbacRandom, least int, values ...T) (drawn []T) {
	for range least + r.IntN(3-least) {
		drawn = append(drawn, values[r.IntN(len(values))])
	}
	return drawn
}

func (r rbacRandom) object(kind string) *unstructured.Unstructured {
	var typed any = r.role(kind == "ClusterRole")
	if strings.HasSuffix(kind, "Binding") {
		typed = r.binding()
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		panic(err)
	}
	obj := &unstructured.Unstructured{Object: content}
	obj.SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind(kind))
	if r.IntN(3) == 0 {
		obj.SetLabels(map[string]string{drawSome(r, 1, "a", "b")[0]: drawSome(r, 1, "x", "y")[0]})
	}
	if r.IntN(3) == 0 {
		obj.SetAnnotations(map[string]string{drawSome(r, 1, "a", rbacv1.AutoUpdateAnnotationKey)[0]: drawSome(r, 1, "true", "false")[0]})
	}
	return obj
}

func (r rbacRandom) role(isCluster bool) *rbacv1.ClusterRole {
	role := new(rbacv1.ClusterRole)
	for range r.IntN(4) {
		rule := rbacv1.PolicyRule{Verbs: drawSome(r, 1, "get", "list", "*")}
		if isCluster && r.IntN(3) == 0 {
			rule.NonResourceURLs = drawSome(r, 1, "/a", "/a/b", "/a/*", "*")
		} else {
			rule.APIGroups, rule.Resources = drawSome(r, 1, "", "apps", "*"), drawSome(r, 1, "pods", "pods/scale", "*/scale", "*")
			rule.ResourceNames = drawSome(r, 0, "m", "n")
		}
		role.Rules = append(role.Rules, rule)
	}
	if isCluster && r.IntN(2) == 0 {
		by := func(value string) metav1.LabelSelector {
			return *metav1.SetAsLabelSelector(map[string]string{"to": value})
		}
		role.AggregationRule = &rbacv1.AggregationRule{ClusterRoleSelectors: drawSome(r, 1, by("x"), by("y"), by("z"))}
	}
	return role
}

func (r rbacRandom) binding() *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: drawSome(r, 1, "one", "one", "one", "two")[0]},
		Subjects: drawSome(r, 0,
			rbacv1.Subject{Kind: "User", APIGroup: rbacv1.GroupName, Name: "ann"}, rbacv1.Subject{Kind: "Group", APIGroup: rbacv1.GroupName, Name: "ann"},
			rbacv1.Subject{Kind: "ServiceAccount", Namespace: "x", Name: "ann"}, rbacv1.Subject{Kind: "ServiceAccount", Namespace: "y", Name: "ann"}),
	}
}
