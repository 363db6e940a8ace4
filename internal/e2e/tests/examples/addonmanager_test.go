package examples

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// addonBundle has each object before what it needs. @ stands for the mode label.
const addonBundle = `
apiVersion: example.com/v1
kind: Widget
metadata: {name: w, namespace: shop, @}
spec: {size: 3}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, @}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1", ports: [{containerPort: 80}]}]}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: shop, @}
stringData: {password: hunter2, old: x}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader, namespace: stray, @}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, @}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com, @}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// An addonAdmin has kubectl and a folder of addons.
type addonAdmin struct {
	t   *testing.T
	s   *harness.Server
	dir string
}

// newAddonAdmin grants the rights for widgets, which rbac.yaml cannot foresee.
func newAddonAdmin(t *testing.T, s *harness.Server) addonAdmin {
	rights := filepath.Join(t.TempDir(), "rights.yaml")
	addonAdmin{t: t, dir: filepath.Dir(rights)}.save("rights", "Reconcile", `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: widgets}
rules: [{apiGroups: [example.com], resources: [widgets], verbs: [get, list, watch, create, patch, delete]}]`)
	s.Kubectl(t, "create", "-f", rights)
	s.Kubectl(t, "create", "clusterrolebinding", "widgets", "--clusterrole=widgets", "--serviceaccount="+harness.ExampleNamespace+":addonmanager")
	return addonAdmin{t, s, t.TempDir()}
}

func (a addonAdmin) save(name, mode, content string) {
	a.t.Helper()
	content = strings.ReplaceAll(content, "@", "labels: {addonmanager.kubernetes.io/mode: "+mode+"}")
	if err := os.WriteFile(filepath.Join(a.dir, name+".yaml"), []byte(content), 0o600); err != nil {
		a.t.Fatal(err)
	}
}

func (a addonAdmin) run(args ...string) *harness.Process {
	return a.s.RunExample(a.t, "addonmanager", append(args, "-dir", a.dir, "-settle", "300ms", "-prune", "example.com/v1/Widget")...)
}

func (a addonAdmin) once(code int, args ...string) (log string) {
	a.t.Helper()
	p := a.run(append(args, "-once")...)
	if got := p.Wait(); got != code {
		a.t.Fatalf("-once exited with %d, want %d", got, code)
	}
	return p.Log()
}

// await waits until a field of an object in shop is as wanted; "" if it is absent.
func (a addonAdmin) await(object, path, want string) {
	a.t.Helper()
	harness.Eventually(a.t, fmt.Sprintf("%s has %s = %q", object, path, want), func() error {
		if got := a.s.Kubectl(a.t, "get", "-n", "shop", object, "--ignore-not-found", "-o", "jsonpath={"+path+"}"); got != want {
			return fmt.Errorf("it is %q", got)
		}
		return nil
	})
}

func TestAddonsAreAppliedRepairedAndPruned(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Streaming)
	const image = ".spec.template.spec.containers[0].image"
	const limits = "{apiVersion: v1, kind: ConfigMap, metadata: {name: limits, namespace: shop, @}, data: {max: '1'}}"
	a := newAddonAdmin(t, s)
	a.save("bundle", "Reconcile", addonBundle)
	a.save("limits", "Reconcile", limits)
	a.once(0)
	uid := s.Kubectl(t, "get", "-n", "shop", "widget/w", "-o", "jsonpath={.metadata.uid}")
	p := a.run("-period", "1h")

	s.Kubectl(t, "create", "-n", "shop", "configmap", "foreign")
	s.Kubectl(t, "label", "-n", "shop", "configmap/foreign", "addonmanager.kubernetes.io/mode=Reconcile")
	s.Kubectl(t, "patch", "clusterrole/reader", "--type=merge", "-p", `{"metadata": {"annotations": {"rbac.authorization.kubernetes.io/autoupdate": "false"}}, "rules": null}`)
	a.save("limits", "EnsureExists", limits)
	a.save("bundle", "Reconcile", strings.NewReplacer("example.com/v1", "example.com/v2", "size: 3", "size: 4", ", old: x", "").Replace(addonBundle))
	a.await("widget/w", ".spec.size", "4")
	a.await("widget/w", ".metadata.uid", uid)
	a.await("secret/login", ".data", `{"password":"aHVudGVyMg=="}`)
	p.WaitForLog("Stopped reconciling")

	s.Kubectl(t, "scale", "-n", "shop", "deployment/web", "--replicas=5")
	s.Kubectl(t, "set", "image", "-n", "shop", "deployment/web", "web=web:2")
	a.await("deployment/web", image, "web:1")
	a.await("deployment/web", ".spec.replicas", "5")

	a.save("bundle", "", "# retired")
	a.save("limits", "", "# retired")
	for _, pruned := range []string{"deployment/web", "secret/login", "widget/w"} {
		a.await(pruned, ".kind", "")
	}
	p.Stop()
	a.await("configmap/limits", ".data.max", "1")
	a.await("configmap/foreign", ".kind", "ConfigMap")
	a.await("namespace/shop", ".status.phase", "Active")
	a.await("clusterrole/reader", ".rules[*].verbs", "")
	if log := p.Log(); strings.Contains(log, "forbidden") {
		t.Errorf("the manager lacks a right:\n%s", log)
	}
}

func TestAddonDryRunsWriteNothingAndFailuresQuoteNoSecret(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Listing)
	a := newAddonAdmin(t, s)
	a.save("bundle", "Reconcile", addonBundle)
	if log := a.once(0, "-dry-run"); strings.Count(log, "Would create") != 6 {
		t.Errorf("want six creations:\n%s", log)
	}
	a.await("namespace/shop", ".kind", "")
	a.once(2, "-dry-run", "-leader-elect")

	a.once(0)
	if log := a.once(0, "-dry-run"); strings.Contains(log, "Would") {
		t.Errorf("want nothing to do:\n%s", log)
	}
	a.save("bundle", "Reconcile", strings.NewReplacer("size: 3", "size: 4", "name: login", "name: other").Replace(addonBundle))
	if log := a.once(0, "-dry-run"); strings.Count(log, "Would") != 3 || !strings.Contains(log, "Would update") || !strings.Contains(log, "Would prune") {
		t.Errorf("want a creation, an update and a prune:\n%s", log)
	}
	a.await("widget/w", ".spec.size", "3")
	a.await("secret/login", ".kind", "Secret")

	a.save("bundle", "Reconcile", strings.NewReplacer("hunter2", "271828182", "name: web, namespace: shop", "name: web, namespace: shpo").Replace(addonBundle))
	if log := a.once(1); !strings.Contains(log, `bundle.yaml: document 3: applying secrets \"shop/login\": the server answered`) || strings.Contains(log, "271828182") {
		t.Errorf("want the Secret's line, and not its value:\n%s", log)
	}
	a.await("deployment/web", ".kind", "Deployment")
}
