package examples

import (
	"strings"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestEndpointLeaseFollowsReplicasThatJoinStopAndDie(t *testing.T) {
	t.Parallel()
	const name, namespace = "endpointlease", harness.ExampleNamespace
	s := harness.Start(t, harness.Listing, "enable-admission-plugins=OwnerReferencesPermissionEnforcement")
	binary, kubeconfig := harness.Build(t, name), harness.Kubeconfig(t, s.ExampleAccount(t, name))
	start := func(ip string) *harness.Process {
		return harness.Run(t, binary, "-kubeconfig", kubeconfig, "-service", namespace+"/"+name, "-ip", ip, "-port", "monitor=8080", "-period", "4s")
	}
	expect := func(inEndpoints, inSlice string) {
		t.Helper()
		awaitKubectl(t, s, inEndpoints, "get", "endpoints", "-n", namespace, "-o", "jsonpath={.items[*].subsets[*].addresses[*].ip}")
		awaitKubectl(t, s, inSlice, "get", "endpointslices", "-n", namespace, "-o", "jsonpath={.items[*].endpoints[*].addresses[0]}")
	}
	if p := start("192.0.2.1"); p.Wait() != 1 || !strings.Contains(p.Log(), "the Service reconq-examples/endpointlease does not exist") {
		t.Error("a replica with no Service does not say so and fail")
	}
	s.Kubectl(t, "apply", "-f", harness.Path(t, "examples", name, "deploy.yaml"))

	stops, dies, stays := start("192.0.2.1"), start("192.0.2.2"), start("2001:db8::1")
	expect("192.0.2.1 192.0.2.2 2001:db8::1", "192.0.2.1 192.0.2.2")
	stopWithinRights(t, stops)
	expect("192.0.2.2 2001:db8::1", "192.0.2.2")

	dies.Kill()
	expect("2001:db8::1", "2001:db8::1")
	stopWithinRights(t, stays)
	expect("", "")
	awaitKubectl(t, s, "", "get", "leases", "-n", namespace, "-o", "name")
}
