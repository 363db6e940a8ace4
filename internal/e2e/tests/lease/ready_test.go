package lease_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestAStandbyIsReadyOnlyOnceItMayReadAndWriteTheLease(t *testing.T) {
	t.Parallel()
	grant := func(verb string) {
		server.Kubectl(t, "create", "role", verb, "--namespace", namespace, "--verb", verb, "--resource", "leases")
		server.Kubectl(t, "create", "rolebinding", verb, "--namespace", namespace, "--role", verb, "--serviceaccount", namespace+":standby")
	}
	server.Kubectl(t, "create", "serviceaccount", "standby", "--namespace", namespace)
	leader := startCandidate(t, server.Config(), namespace, "rights")
	await(t, "the first replica leads", leader.started)

	standby := startCandidate(t, server.Account(t, namespace, "standby"), namespace, "rights")
	standby.awaitUnready(t, "cannot get")
	grant("get")
	standby.awaitUnready(t, "cannot update")
	grant("update")
	harness.Eventually(t, "the standby is ready", standby.Ready)
	if len(leader.stopped) != 0 || len(standby.started) != 0 {
		t.Error("the standby disturbed the leader")
	}
}

func TestAReplicaIsNotReadyUntilTheLeasesNamespaceExists(t *testing.T) {
	t.Parallel()
	c := startCandidate(t, server.Config(), "late", "homeless")
	c.awaitUnready(t, `namespaces "late" not found`)
	server.Kubectl(t, "create", "namespace", "late")
	harness.Eventually(t, "the replica is ready", c.Ready)
}

func (c *candidate) awaitUnready(t *testing.T, reason string) {
	t.Helper()
	harness.Eventually(t, "Ready says "+reason, func() error {
		got := fmt.Sprint(c.Ready())
		if !strings.Contains(got, reason) {
			return fmt.Errorf("it says %s", got)
		}
		return nil
	})
}
