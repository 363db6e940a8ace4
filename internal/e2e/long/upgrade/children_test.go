//go:build upgrade

package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestTheReleasesChildrenCarryOverWithNoPodRestartedAndNoFieldLost(t *testing.T) {
	s := harness.Start(t, harness.Streaming)
	kubectl := func(args ...string) string { return s.Kubectl(t, append(args, "--namespace=default")...) }
	children := func(path string) string {
		return kubectl("get", "deployment/edge", "service/edge", "serviceaccount/edge", "--ignore-not-found", "--output=jsonpath={range .items[*]}"+path+`{"\n"}{end}`)
	}
	await := func(what string, get func() string, done func(string) bool) {
		t.Helper()
		harness.Eventually(t, what, func() error {
			if got := get(); !done(got) {
				return fmt.Errorf("got %q", got)
			}
			return nil
		})
	}
	changeGateway := func(spec string) {
		t.Helper()
		generation := kubectl("patch", "gateway/edge", "--type=merge", "--patch", `{"spec": `+spec+`}`, "--output=jsonpath={.metadata.generation}")
		await("the Gateway is applied", func() string {
			return kubectl("get", "gateway/edge", `--output=jsonpath={.status.observedGeneration} {.status.conditions[?(@.type=="Applied")].status}`)
		}, func(got string) bool { return got == generation+" True" })
	}

	kubectl("apply", "-f", harness.Path(t, "examples", "gatewaydeployer", "crd.yaml"))
	kubectl("wait", "--for=condition=Established", "crd/gateways.reconq.example.com")
	manifest, old := filepath.Join(t.TempDir(), "gateway.yaml"), filepath.Join(t.TempDir(), "gatewaydeployer")
	check(t, os.WriteFile(manifest, []byte(`apiVersion: reconq.example.com/v1alpha1
kind: Gateway
metadata: {name: edge}
spec: {image: "proxy:1", replicas: 2, ports: [80, 443]}`), 0o600))
	kubectl("apply", "-f", manifest)
	harness.Exec(t, "go", "build", "-C", unpackRelease(t), "-buildvcs=false", "-o", old, "./examples/gatewaydeployer")
	kubeconfig := harness.Kubeconfig(t, s.ExampleAccount(t, "gatewaydeployer"))
	run := func(binary string) *harness.Process { return harness.Run(t, binary, "-kubeconfig", kubeconfig) }

	release := run(old)
	changeGateway(`{"serviceType": "NodePort"}`)
	release.Stop()
	kubectl("set", "env", "deployment/edge", "THEIRS=1")
	kubectl("patch", "serviceaccount/edge", "--patch", `{"imagePullSecrets": [{"name": "theirs"}]}`)
	kubectl("annotate", "service/edge", "theirs=1")
	const contents = "{.metadata.uid} {.metadata.labels} {.metadata.annotations.theirs} {.imagePullSecrets} {.spec}"
	before := children(contents)

	today := run(harness.Build(t, "gatewaydeployer"))
	await("each child has its record", func() string { return children(`{.metadata.annotations.reconq\.github\.io/fields}`) },
		func(got string) bool { return len(strings.Fields(got)) == 3 })
	if after := children(contents); after != before {
		t.Errorf("the children were\n%s\nand are\n%s", before, after)
	}

	// What the release set can still be removed, and the release can still take the children back.
	changeGateway(`{"ports": [443]}`)
	today.Stop()
	run(old)
	changeGateway(`{"image": "proxy:2"}`)
	const want = "proxy:2 THEIRS\n 443"
	if got := children("{.spec.template.spec.containers[*].image} {.spec.template.spec.containers[*].env[*].name}{.spec.ports[*].port}"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
