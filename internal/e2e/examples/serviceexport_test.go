package examples

import (
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestServiceexportFollowsItsCRDPastATerminatingNamespace(t *testing.T) {
	s := harness.Start(t, harness.Listing)
	u, closing := newTenant(t, s, "shop"), newTenant(t, s, "closing")
	closing.kubectl("create", "service", "clusterip", "web", "--tcp=80")
	closing.kubectl("delete", "namespace", "closing", "--wait=false")
	u.kubectl("create", "service", "clusterip", "db", "--tcp=80")
	u.kubectl("create", "service", "clusterip", "web", "--tcp=80")
	u.kubectl("create", "service", "externalname", "alias", "--external-name=example.com")
	exporter := s.RunExample(t, "serviceexport", "-listen", "127.0.0.1:0")
	awaitPage(t, exporter, "/readyz", "")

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
	awaitPage(t, exporter, "/readyz", "")
	u.kubectl("delete", "-f", crd)
	install()
	u.await("serviceexports", names, "web")
	if all := s.Kubectl(t, "get", "serviceexports", "--all-namespaces", "-o", "jsonpath={.items[*].metadata.namespace}"); all != "shop" {
		t.Errorf("there are exports in %q", all)
	}
	exporter.Stop()
}
