package examples

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestGatewaydeployerTakesOverTheFirstReleasesObjectsAndCanBeTriedInShadow(t *testing.T) {
	t.Parallel()
	const (
		all      = "gateways,serviceaccounts,deployments,services"
		versions = "{.items[*].metadata.resourceVersion}"
		specs    = "{range .items[*]}{.metadata.uid} {.spec}{end}"
		marked   = `{.items[?(@.metadata.labels.reconq\.github\.io/managed-by)].kind}`
		// Adoption sets the label, and only the next run sets this annotation.
		ensured = `{.items[?(@.metadata.annotations.reconq\.github\.io/want)].kind}`
	)
	u := newGatewayTenant(t)
	restoreRelease(u)
	kubeconfig := harness.Kubeconfig(t, u.s.ExampleAccount(t, "gatewaydeployer"))
	shadow := func(binary string, wantCode int, want ...string) (report string) {
		t.Helper()
		before, p := u.get(all, versions), harness.Run(t, binary, "-kubeconfig", kubeconfig, "-shadow")
		if code := p.Wait(); code != wantCode || u.get(all, versions) != before {
			t.Errorf("it exited with %d, and the versions went from %s to %s", code, before, u.get(all, versions))
		}
		for _, line := range want {
			if !strings.Contains(p.Log(), line) {
				t.Errorf("the report lacks %q", line)
			}
		}
		return p.Log()
	}

	// An equal Pod template is what keeps a Deployment from replacing its Pods.
	binary, before := harness.Build(t, "gatewaydeployer"), u.get(all, specs)
	if report := shadow(binary, 3, "patch metadata.labels"); strings.Contains(report, "patch spec") || strings.Contains(report, "\nkeys that failed") {
		t.Error("the report has more than metadata")
	}
	operator := harness.Run(t, binary, "-kubeconfig", kubeconfig, "-leader-elect")
	u.await(all, ensured, "ServiceAccount Deployment Deployment Service")
	stopWithinRights(t, operator)
	if after := u.get(all, specs); after != before {
		t.Errorf("the objects were\n%s\nand are\n%s", before, after)
	}

	shadow(binary, 0, "Nothing would change")
	shadow(buildWithMinReadySeconds(t), 3, "deployments.apps\n", "patch spec.minReadySeconds: shop/edge, shop/scaled\n")

	operator = harness.Run(t, binary, "-kubeconfig", kubeconfig)
	u.patch("gateway/edge", `spec: {ports: [443]}`)
	u.await("service/edge", "{.spec.ports[*].port}", "443")
	u.kubectl("delete", "gateways", "--all")
	u.await(all, marked, "")
	stopWithinRights(t, operator)
}

func TestTheChangelogsLabelCommandLetsGatewaydeployerPruneTheReleasesChildren(t *testing.T) {
	t.Parallel()
	changelog, err := os.ReadFile(harness.Path(t, "CHANGELOG.md"))
	if err != nil {
		t.Fatal(err)
	}
	command := regexp.MustCompile("`kubectl (label [^`]*gatewaydeployer)`").FindSubmatch(changelog)
	if command == nil {
		t.Fatal("the changelog has no such command")
	}
	u := newGatewayTenant(t)
	restoreRelease(u)
	u.patch("gateway/edge", `spec: {ports: null}`) // The new operator will never want its Service.
	u.s.Kubectl(t, strings.Fields(string(command[1]))...)

	operator := u.s.RunExample(t, "gatewaydeployer")
	u.await("serviceaccounts,deployments,services", "{.items[?(@.metadata.ownerReferences)].kind}", "ServiceAccount Deployment Deployment")
	stopWithinRights(t, operator)
}

// restoreRelease stores the objects of the first release, with their managedFields and their
// status. Only their owners' UIDs differ.
func restoreRelease(u tenant) {
	check := func(err error) {
		u.t.Helper()
		if err != nil {
			u.t.Fatal(err)
		}
	}
	c, err := client.New(u.s.Config(), client.Options{})
	check(err)
	data, err := os.ReadFile(harness.Path(u.t, "examples", "gatewaydeployer", "testdata", "release.yaml"))
	check(err)
	var newUIDs []string
	for document := range strings.SplitSeq(string(data), "\n---\n") { // The Gateways, and then their children.
		var list unstructured.UnstructuredList
		check(yaml.Unmarshal([]byte(strings.NewReplacer(newUIDs...).Replace(document)), &list))
		for _, released := range list.Items {
			obj := released.DeepCopy()
			obj.SetResourceVersion("")
			check(c.Create(u.t.Context(), obj))
			if released.GetKind() == "Gateway" {
				newUIDs = append(newUIDs, string(released.GetUID()), string(obj.GetUID()))
				obj.Object["status"] = released.Object["status"]
				check(c.Status().Update(u.t.Context(), obj))
			}
			obj.SetManagedFields(released.GetManagedFields()) // The create has made its own.
			check(c.Update(u.t.Context(), obj))
		}
	}
}

// buildWithMinReadySeconds builds a gatewaydeployer whose wanted Deployment has one more field.
func buildWithMinReadySeconds(t *testing.T) (binary string) {
	original, dir := harness.Path(t, "examples", "gatewaydeployer", "wanted.go"), t.TempDir()
	source, err := os.ReadFile(original)
	if err != nil {
		t.Fatal(err)
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": map[string]string{original: filepath.Join(dir, "wanted.go")}})
	for name, text := range map[string]string{
		"wanted.go":    strings.Replace(string(source), "DeploymentSpec{", "DeploymentSpec{MinReadySeconds: 5,", 1),
		"overlay.json": string(overlay),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	binary = filepath.Join(dir, "gatewaydeployer")
	harness.Compile(t, "build", filepath.Dir(original), "-ldflags=-w", "-overlay", filepath.Join(dir, "overlay.json"), "-o", binary)
	return binary
}
