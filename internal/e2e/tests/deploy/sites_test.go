package deploy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func sitesFolder(t *testing.T) string { return harness.Path(t, "internal", "quickstart", "sites") }

func expectExit(t *testing.T, p *harness.Process, code int, texts ...string) {
	t.Helper()
	got := p.Wait()
	for _, text := range texts {
		if got != code || !strings.Contains(p.Log(), text) {
			t.Errorf("it exited with %d, want %d and %q", got, code, text)
		}
	}
}

// This test waits for the start timeout, so the others run beside it.
func TestAnOperatorThatLacksItsCRDOrARightNamesItAndFails(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Streaming)
	apply(t, s, sitesFolder(t), "rbac.yaml")
	account := harness.Kubeconfig(t, s.Account(t, namespace, "sites"))
	noCRD := harness.Run(t, harness.BuildFolder(t, sitesFolder(t)), "-kubeconfig", account)
	noRight := harness.Run(t, harness.Build(t, "nodelabels"), "-kubeconfig", account)
	expectExit(t, noCRD, 1, "\nsites: sites.example.com: version v1 is not served")
	expectExit(t, noRight, 1, "\nnodelabels: nodes: nodes is forbidden", `cannot list resource "nodes"`)
}

func TestAShadowRunShowsWhatTheOperatorThenDoes(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Streaming)
	apply(t, s, sitesFolder(t), "crd.yaml", "rbac.yaml")
	s.Kubectl(t, "wait", "--for=condition=Established", "crd/sites.example.com")
	binary, account := harness.BuildFolder(t, sitesFolder(t)), harness.Kubeconfig(t, s.Account(t, namespace, "sites"))
	run := func(args ...string) *harness.Process {
		return harness.Run(t, binary, append(args, "-kubeconfig", account, "-leader-elect")...)
	}
	applySite := func(name, image string) {
		path := filepath.Join(t.TempDir(), "site.yaml")
		must(t, os.WriteFile(path, fmt.Appendf(nil, "apiVersion: example.com/v1\nkind: Site\nmetadata: {name: %s}\nspec: {image: %s}", name, image), 0o600))
		s.Kubectl(t, "apply", "-f", path)
	}
	applySite("blog", "web:1")
	applySite("taken", "web:1")
	s.Kubectl(t, "create", "deployment", "taken", "--image=other")

	expectExit(t, run("-shadow"), 3, "deployments.apps\n  create: default/blog\n", "\nkeys that failed\n  sites default/taken: ")
	// The server may record Events of its own about the Service "kubernetes".
	events := func(args ...string) string {
		return s.Kubectl(t, append([]string{"get", "events.events.k8s.io", "--field-selector=regarding.name!=kubernetes"}, args...)...)
	}
	stored := s.Kubectl(t, "get", "deployments", "-o", "name") + events("-o", "name") + s.Kubectl(t, "get", "leases", "--namespace", namespace, "-o", "name")
	if stored != "deployment.apps/taken" {
		t.Errorf("after the shadow run the cluster has %s", stored)
	}

	operator := run()
	harness.Eventually(t, "there are a Deployment and an Event", func() error {
		got := s.Kubectl(t, "get", "deployments", "-o", "jsonpath={.items[*].metadata.name}") + " " +
			events("-o", "jsonpath={.items[*].reportingController} {.items[*].regarding.kind}")
		if !strings.HasPrefix(got, "blog ") || !strings.Contains(got, " sites Site") {
			return fmt.Errorf("there are %s", got)
		}
		return nil
	})
	operator.Stop()

	s.Kubectl(t, "delete", "site", "taken")
	expectExit(t, run("-shadow"), 0, "Nothing would change")
	applySite("blog", "web:2")
	expectExit(t, run("-shadow"), 3, "  patch spec.template.spec.containers[0].image: default/blog\n")
}
