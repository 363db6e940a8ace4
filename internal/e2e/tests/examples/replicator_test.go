package examples

import (
	"regexp"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestReplicatorCopiesRepairsAndRemovesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	const replicate = "reconq.example.com/replicate"
	s := harness.Start(t, harness.Listing)
	expect := func(want string) {
		t.Helper()
		awaitKubectl(t, s, want, "get", "configmaps", "-A", "--field-selector=metadata.name=settings",
			"-o", "jsonpath={range .items[*]}{.metadata.namespace}={.data.colour} {end}")
	}
	for _, namespace := range []string{"a", "b", "legacy", "mine"} {
		s.Kubectl(t, "create", "namespace", namespace)
	}
	s.Kubectl(t, "label", "namespace", "a", "b", "legacy", replicate+"=true")
	s.Kubectl(t, "create", "configmap", "settings", "-n", "legacy", "--from-literal=colour=grey")
	s.Kubectl(t, "create", "configmap", "settings", "--from-literal=colour=blue")

	replicator := s.RunExample(t, "replicator")
	s.Kubectl(t, "annotate", "configmap", "settings", replicate+"=true")
	expect("a=blue b=blue default=blue legacy=grey")

	// A user saves a copy into a namespace that never opted in, and edits it.
	awaitKubectl(t, s, s.Kubectl(t, "get", "configmap", "settings", "-n", "a", "-o", "jsonpath={.metadata.uid}"),
		"get", "configmap", "settings", "-n", "a", "-o", `jsonpath={.metadata.annotations.reconq\.example\.com/copy-uid}`)
	saved := s.Kubectl(t, "get", "configmap", "settings", "-n", "a", "-o", "yaml")
	saved = regexp.MustCompile(`(?m)^  (namespace|resourceVersion|uid): .*$`).ReplaceAllString(saved, "")
	mine := tenant{t, s, "mine"}
	mine.apply("%s", saved)
	mine.patch("configmap/settings", `{"data":{"colour":"pink"}}`)
	replicator.WaitForLog(`not marked with its own UID`)

	s.Kubectl(t, "patch", "configmap", "settings", "-p", `{"data":{"colour":"green"}}`)
	expect("a=green b=green default=green legacy=grey mine=pink")

	s.Kubectl(t, "patch", "configmap", "settings", "-n", "a", "-p", `{"data":{"colour":"red"},"immutable":true}`)
	s.Kubectl(t, "label", "namespace", "b", replicate+"-")
	expect("a=green default=green legacy=grey mine=pink")
	stopWithinRights(t, replicator)

	s.Kubectl(t, "delete", "configmap", "settings")
	replicator = s.RunExample(t, "replicator")
	expect("legacy=grey mine=pink")
	replicator.WaitForLog(`copy="mine/settings"`)

	// Of the copies that the first release made in a and b, only a's is still wanted.
	stopWithinRights(t, replicator)
	s.Kubectl(t, "create", "-f", harness.Path(t, "examples", "replicator", "testdata", "release", "copies.yaml"))
	s.Kubectl(t, "create", "namespace", "src")
	s.Kubectl(t, "create", "configmap", "settings", "-n", "src", "--from-literal=colour=gold")
	s.Kubectl(t, "annotate", "configmap", "settings", "-n", "src", replicate+"=true")
	replicator = s.RunExample(t, "replicator")
	replicator.WaitForLog(`copy="b/settings"`)
	expect("a=gold b=blue legacy=grey mine=pink src=gold")
	s.Kubectl(t, "delete", "configmap", "settings", "-n", "src")
	expect("b=blue legacy=grey mine=pink")
	stopWithinRights(t, replicator)
}
