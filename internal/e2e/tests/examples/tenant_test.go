package examples

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// A tenant uses kubectl in one namespace. It also plays the kubelet, which the
// server lacks.
type tenant struct {
	t         *testing.T
	s         *harness.Server
	namespace string
}

// newTenant creates the namespace, and the ServiceAccount that its Pods need.
func newTenant(t *testing.T, s *harness.Server, namespace string) tenant {
	u := tenant{t, s, namespace}
	u.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`, namespace)
	return u
}

func (u tenant) kubectl(args ...string) string {
	u.t.Helper()
	return u.s.Kubectl(u.t, append([]string{"--namespace", u.namespace}, args...)...)
}

func (u tenant) apply(format string, args ...any) {
	u.t.Helper()
	path := filepath.Join(u.t.TempDir(), "objects.yaml")
	// kubectl takes a file that starts with a brace for JSON.
	if err := os.WriteFile(path, fmt.Appendf(nil, "---\n"+format, args...), 0o600); err != nil {
		u.t.Fatal(err)
	}
	u.kubectl("apply", "-f", path)
}

func (u tenant) patch(object, patch string) {
	u.t.Helper()
	u.kubectl("patch", object, "--type=merge", "--patch", patch)
}

func (u tenant) setStatus(object, status string) {
	u.t.Helper()
	u.kubectl("patch", object, "--type=merge", "--subresource=status", "--patch", "status: "+status)
}

// createPod creates a Pod that has an init container named check.
func (u tenant) createPod(name, node string) {
	u.t.Helper()
	u.apply(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: %s, restartPolicy: Never,
  initContainers: [{name: check, image: check}], containers: [{name: main, image: main}]}}`, name, node)
}

// removePod deletes a Pod without waiting for its node.
func (u tenant) removePod(name string) {
	u.t.Helper()
	u.kubectl("delete", "pod", name, "--force", "--grace-period=0")
}

func (u tenant) get(objects, jsonpath string) string {
	u.t.Helper()
	return u.kubectl("get", objects, "--ignore-not-found", "-o", "jsonpath="+jsonpath)
}

func (u tenant) await(objects, jsonpath, want string) {
	u.t.Helper()
	awaitKubectl(u.t, u.s, want, "--namespace", u.namespace, "get", objects, "--ignore-not-found", "-o", "jsonpath="+jsonpath)
}

// awaitKubectl waits until kubectl prints want.
func awaitKubectl(t *testing.T, s *harness.Server, want string, args ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("kubectl %v prints %q", args, want), func() error {
		if got := s.Kubectl(t, args...); got != want {
			return fmt.Errorf("it prints %q", got)
		}
		return nil
	})
}

// stopWithinRights stops examples, which must never have been refused anything.
func stopWithinRights(t *testing.T, examples ...*harness.Process) {
	t.Helper()
	for _, p := range examples {
		if p.Stop(); strings.Contains(p.Log(), "is forbidden") {
			t.Error("the example lacks a right")
		}
	}
}
