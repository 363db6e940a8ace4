package examples

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func (u tenant) runInitContainer(pod, node string, exitCode int) {
	u.t.Helper()
	u.createPod(pod, node)
	u.setStatus("pod/"+pod, fmt.Sprintf(`{initContainerStatuses: [{name: check, image: check, imageID: check,
  restartCount: 0, ready: %v, state: {terminated: {exitCode: %d}}}]}`, exitCode == 0, exitCode))
}

func podrepairFlags(node, action string, more ...string) []string {
	return append([]string{"-init-container", "check", "-exit-code", "3", "-node", node, "-action", action}, more...)
}

func TestPodrepairLeadsOnEachNodeAtOnce(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Streaming)
	u := newTenant(t, s, "shop")
	u.createNodes("node-a", "node-b")
	u.runInitContainer("elsewhere", "node-c", 3)
	u.runInitContainer("other-fault", "node-a", 4)
	u.runInitContainer("a", "node-a", 3)
	labeller := s.RunExample(t, "podrepair", podrepairFlags("node-a", "label", "-leader-elect")...)
	deleter := s.RunExample(t, "podrepair", podrepairFlags("node-b", "delete", "-leader-elect")...)
	u.runInitContainer("b", "node-b", 3)

	u.await("events", `{.items[?(@.involvedObject.name=="a")].reason}`, "BrokenPodLabelled")
	u.await("events", `{.items[?(@.involvedObject.name=="b")].reason}`, "BrokenPodDeleted")
	u.await("events", `{.items[?(@.involvedObject.kind=="Pod")].reportingComponent}`, "podrepair podrepair")
	u.await("pods", `{.items[?(@.metadata.labels.reconq\.example\.com/broken)].metadata.name}`, "a")
	u.await("pods", `{.items[?(@.metadata.deletionTimestamp)].metadata.name}`, "b")
	tenant{t, s, harness.ExampleNamespace}.await("leases", "{.items[*].metadata.name}", "podrepair.node-a podrepair.node-b")
	stopWithinRights(t, labeller, deleter)
}

func TestPodrepairSparesAHealthyReplacementAndNotABrokenOne(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Listing)
	u := newTenant(t, s, "shop")
	u.createNodes("node-a", "node-b")
	u.runInitContainer("healed", "node-a", 3)
	u.runInitContainer("relapsed", "node-a", 3)
	proxy, err := harness.NewProxy(s.ExampleAccount(t, "podrepair"))
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()

	// The agent's deletes fail until both Pods have been replaced behind its back.
	var replaced atomic.Bool
	proxy.Fail(func(r *http.Request) int {
		if r.Method == http.MethodDelete && !replaced.Load() {
			return http.StatusInternalServerError
		}
		return 0
	})
	agent := harness.Run(t, harness.Build(t, "podrepair"), podrepairFlags("node-a", "delete", "-kubeconfig", harness.Kubeconfig(t, proxy.Config()))...)
	agent.WaitForLog("shop/healed")
	release := proxy.HoldWatches()
	stale := u.get("pod/healed", "{.metadata.uid}")
	for name, exitCode := range map[string]int{"healed": 0, "relapsed": 3} {
		u.removePod(name)
		u.runInitContainer(name, "node-a", exitCode)
	}
	replaced.Store(true)
	agent.WaitForLog(`uid="` + stale) // it has sent a delete for the old Pod

	release()
	u.await("pods", `{range .items[*]}{.metadata.name}:{.metadata.deletionGracePeriodSeconds} {end}`, "healed: relapsed:30")
	stopWithinRights(t, agent)
}
