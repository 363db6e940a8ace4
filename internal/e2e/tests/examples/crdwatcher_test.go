package examples

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

const watchedCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com, annotations: {reconq.example.com/bundle-version: %s}}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: %s, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

func TestCRDWatcherFollowsACRDThroughUpgradeRemovalAndReturn(t *testing.T) {
	t.Parallel()
	harness.EachMode(t, func(t *testing.T, s *harness.Server) {
		files := pki{t, s, t.TempDir()}
		install := func(release, version, widget string) {
			s.Kubectl(t, "apply", "-f", files.write("crd.yaml", fmt.Appendf(nil, watchedCRD, release, version)))
			awaitKubectl(t, s, "True", "get", "crd", "widgets.example.com", "-o", `jsonpath={.status.conditions[1].status}`)
			s.Kubectl(t, "create", "--raw", "/apis/example.com/"+version+"/namespaces/default/widgets", "-f", files.write("widget.json",
				fmt.Appendf(nil, `{"apiVersion": "example.com/%s", "kind": "Widget", "metadata": {"name": %q}}`, version, widget)))
		}
		watcher := s.RunExample(t, "crdwatcher", "-min-version", "v1.2.0")
		waiter := s.RunExample(t, "crdwatcher", "-min-version", "v1.2.0", "-await", "widgets.example.com")

		install("v1.1.0", "v1", "early")
		watcher.WaitForLog("1.1.0 is below 1.2.0")
		waiter.WaitForLog("1.1.0 is below 1.2.0")
		if strings.Contains(watcher.Log(), "watching") || waiter.Exited() {
			t.Error("a CRD that is too old was accepted")
		}

		install("v1.2.0", "v1", "late")
		watcher.WaitForLog("widgets.example.com: Added default/early")
		watcher.WaitForLog("widgets.example.com: Added default/late")
		if code := waiter.Wait(); code != 0 {
			t.Errorf("-await exited with %d", code)
		}

		s.Kubectl(t, "delete", "crd", "widgets.example.com")
		watcher.WaitForLog("widgets.example.com: stopped watching v1")
		install("v2.0.0", "v2", "again")
		watcher.WaitForLog("widgets.example.com: Added default/again")
		stopWithinRights(t, watcher)
	})
}
