package examples

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestServiceexportFollowsItsCRDPastATerminatingNamespace(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Listing)
	u, closing := newTenant(t, s, "shop"), newTenant(t, s, "closing")
	closing.kubectl("create", "service", "clusterip", "web", "--tcp=80")
	closing.kubectl("delete", "namespace", "closing", "--wait=false")
	u.kubectl("create", "service", "clusterip", "db", "--tcp=80")
	u.kubectl("create", "service", "clusterip", "web", "--tcp=80")
	u.kubectl("create", "service", "externalname", "alias", "--external-name=example.com")
	exporter := s.RunExample(t, "serviceexport", "-listen", "127.0.0.1:0")
	exporter.AwaitPage("/readyz", "")

	crd := harness.Path(t, "examples", "serviceexport", "demo-crd.yaml")
	install := func() {
		u.kubectl("apply", "-f", crd)
		u.await("crds", `{.items[*].status.conditions[?(@.type=="Established")].status}`, "True")
	}
	const names = "{.items[*].metadata.name}"
	install()
	u.await("serviceexports", names, "db web")
	u.await("serviceexport/web", "{.metadata.ownerReferences[*].uid}", u.get("service/web", "{.metadata.uid}"))

	u.kubectl("delete", "serviceexport", "web", "--wait=false")
	u.kubectl("label", "service", "db", "reconq.example.com/no-export=true")
	u.await("serviceexports", names, "web")
	stopWithinRights(t, exporter) // a refusal by the terminating namespace would be in its log

	exporter = s.RunExample(t, "serviceexport", "-listen", "127.0.0.1:0", "-leader-elect")
	exporter.AwaitPage("/readyz", "")
	u.kubectl("delete", "-f", crd)
	install()
	u.await("serviceexports", names, "web")
	if all := s.Kubectl(t, "get", "serviceexports", "--all-namespaces", "-o", "jsonpath={.items[*].metadata.namespace}"); all != "shop" {
		t.Errorf("there are exports in %q", all)
	}

	// The version that it prefers goes, and then is the only one.
	serveOnly := func(version string) (resource string) {
		u.kubectl("patch", "crd", "serviceexports.multicluster.x-k8s.io", "--type=json", "-p", fmt.Sprintf(`[
			{"op": "replace", "path": "/spec/versions/0/served", "value": %t},
			{"op": "replace", "path": "/spec/versions/1/served", "value": %t}]`, version == "v1alpha1", version == "v1beta1"))
		harness.Eventually(t, "only "+version+" is served", func() error {
			if all := s.Kubectl(t, "api-versions"); strings.Count(all, "multicluster") != 1 || !strings.Contains(all, "multicluster.x-k8s.io/"+version) {
				return errors.New("it is not")
			}
			return nil
		})
		return "serviceexports." + version + ".multicluster.x-k8s.io"
	}
	alpha := serveOnly("v1alpha1")
	u.kubectl("label", "service", "db", "reconq.example.com/no-export-")
	u.await(alpha, names, "db web")
	beta := serveOnly("v1beta1")
	u.kubectl("create", "service", "clusterip", "cart", "--tcp=80")
	u.await(beta, names, "cart db web")
	exporter.Stop()
}
