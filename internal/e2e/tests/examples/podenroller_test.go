package examples

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func (u tenant) createNodes(names ...string) {
	u.t.Helper()
	for _, name := range names {
		u.apply(`{apiVersion: v1, kind: Node, metadata: {name: %s}}`, name)
	}
}

// awaitEnrolled waits until just these Pods are annotated, and the state file lists
// just these, by their present UIDs.
func (u tenant) awaitEnrolled(stateFile, names string) {
	u.t.Helper()
	const annotated = `.items[?(@.metadata.annotations.reconq\.example\.com/enrolled)]`
	u.await("pods", "{"+annotated+".metadata.name}", names)
	want := u.get("pods", "{"+annotated+".metadata.uid}")
	harness.Eventually(u.t, "the state file lists "+names, func() error {
		data, err := os.ReadFile(stateFile)
		if err != nil {
			return err
		}
		var state struct{ Pods []struct{ UID string } }
		if err := json.Unmarshal(data, &state); err != nil {
			u.t.Fatalf("a reader found the file damaged: %v", err)
		}
		var uids []string
		for _, pod := range state.Pods {
			uids = append(uids, pod.UID)
		}
		if strings.Join(uids, " ") != want {
			return fmt.Errorf("it holds %s", data)
		}
		return nil
	})
}

func TestPodenrollerCatchesUpAfterACrashAndRefusesADamagedFile(t *testing.T) {
	t.Parallel()
	const enrol = "reconq.example.com/enrol"
	s := harness.Start(t, harness.Streaming)
	u, file := newTenant(t, s, "shop"), filepath.Join(t.TempDir(), "state.json")
	flags := []string{"-node", "node-a", "-state-file", file}
	for _, name := range []string{"again", "done", "gone", "loner", "web"} {
		u.createPod(name, "node-a")
	}
	u.createPod("elsewhere", "node-b")
	u.createNodes("node-a", "node-b")
	agent := s.RunExample(t, "podenroller", flags...)
	u.kubectl("label", "namespace", "shop", enrol+"=true")
	u.awaitEnrolled(file, "again done gone loner web")
	u.kubectl("label", "pod", "loner", enrol+"=false")
	u.awaitEnrolled(file, "again done gone web")

	agent.Kill()
	for node, want := range map[string]string{"Node-A": "no Node is named", "node-z": "no Node is named", "node-b": `is on "node-a"`} {
		mistaken := s.RunExample(t, "podenroller", "-node", node, "-state-file", file)
		if code := mistaken.Wait(); code != 2 || !strings.Contains(mistaken.Log(), want) {
			t.Errorf("with -node %s, it exited with %d", node, code)
		}
	}
	u.awaitEnrolled(file, "again done gone web")

	u.removePod("gone")
	u.removePod("again")
	u.createPod("again", "node-a")
	u.setStatus("pod/done", "{phase: Succeeded}")
	agent = s.RunExample(t, "podenroller", append(flags, "-leader-elect", "-listen", "127.0.0.1:0")...)
	u.awaitEnrolled(file, "again web")
	tenant{t, s, harness.ExampleNamespace}.await("leases", "{.items[*].metadata.name}", "podenroller.node-a")

	u.removePod("again")
	u.awaitEnrolled(file, "web")
	u.kubectl("label", "namespace", "shop", enrol+"-")
	u.awaitEnrolled(file, "")
	agent.AwaitPage("/metrics", `podenroller_pod_events_total{type="Added"} 4`)
	agent.AwaitPage("/metrics", `podenroller_pod_events_total{type="Deleted"} 1`)
	stopWithinRights(t, agent)

	if err := os.Truncate(file, 10); err != nil {
		t.Fatal(err)
	}
	agent = s.RunExample(t, "podenroller", flags...)
	if code := agent.Wait(); code != 1 || !strings.Contains(agent.Log(), file+" is damaged") {
		t.Errorf("with a damaged file, it exited with %d", code)
	}
}
