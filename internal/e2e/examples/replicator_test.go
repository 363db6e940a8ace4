package examples

import (
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestReplicatorCopiesRepairsAndRemovesOnlyItsOwn(t *testing.T) {
	const replicate = "reconq.example.com/replicate"
	s := harness.Start(t, harness.Listing)
	expect := func(want string) {
		t.Helper()
		awaitKubectl(t, s, want, "get", "configmaps", "-A", "--field-selector=metadata.name=settings",
			"-o", "jsonpath={range .items[*]}{.metadata.namespace}={.data.colour} {end}")
	}
	for _, namespace := range []string{"a", "b", "legacy"} {
		s.Kubectl(t, "create", "namespace", namespace)
	}
	s.Kubectl(t, "label", "namespace", "a", "b", "legacy", replicate+"=true")
	s.Kubectl(t, "create", "configmap", "settings", "-n", "legacy", "--from-literal=colour=grey")
	s.Kubectl(t, "create", "configmap", "settings", "--from-literal=colour=blue")

	replicator := s.RunExample(t, "replicator")
	s.Kubectl(t, "annotate", "configmap", "settings", replicate+"=true")
	expect("a=blue b=blue default=blue legacy=grey")

	s.Kubectl(t, "patch", "configmap", "settings", "-p", `{"data":{"colour":"green"}}`)
	expect("a=green b=green default=green legacy=grey")

	s.Kubectl(t, "patch", "configmap", "settings", "-n", "a", "-p", `{"data":{"colour":"red"},"immutable":true}`)
	s.Kubectl(t, "label", "namespace", "b", replicate+"-")
	expect("a=green default=green legacy=grey")
	stopWithinRights(t, replicator)

	s.Kubectl(t, "delete", "configmap", "settings")
	replicator = s.RunExample(t, "replicator")
	expect("legacy=grey")
	stopWithinRights(t, replicator)
}
