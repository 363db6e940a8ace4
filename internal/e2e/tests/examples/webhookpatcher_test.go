package examples

import (
	"encoding/base64"
	"fmt"
	"os"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// The webhooks have no rules, so the server never calls them.
const patcherConfiguration = `
apiVersion: admissionregistration.k8s.io/v1
kind: %sWebhookConfiguration
metadata: {name: %s, labels: {reconq.example.com/revision: %[2]s}}
webhooks:
  - {name: z.example.com, clientConfig: {service: {namespace: default, name: z}}, sideEffects: None, admissionReviewVersions: [v1]}
  - {name: a.example.com, clientConfig: {service: {namespace: default, name: a}}, sideEffects: None, admissionReviewVersions: [v1]}
`

func TestWebhookPatcherFollowsASwappedSymlinkAndKeepsTheOrder(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Listing)
	mount := pki{t, s, t.TempDir()}
	swap := func(ca pki) (bundle string) {
		data, err := os.ReadFile(ca.path("ca.crt"))
		if err != nil {
			t.Fatal(err)
		}
		harness.Exec(t, "ln", "-sfn", ca.dir, mount.path("..data"))
		return base64.StdEncoding.EncodeToString(data)
	}
	harness.Exec(t, "ln", "-s", "..data/ca.crt", mount.path("ca.crt"))
	expect := func(name, bundle string) {
		t.Helper()
		for _, resource := range []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"} {
			awaitKubectl(t, s, fmt.Sprintf("z.example.com=%s;a.example.com=%[1]s;", bundle),
				"get", resource, name, "-o", "jsonpath={range .webhooks[*]}{.name}={.clientConfig.caBundle};{end}")
		}
	}
	for _, kind := range []string{"Mutating", "Validating"} {
		for _, revision := range []string{"blue", "green"} {
			s.Kubectl(t, "create", "-f", mount.write("config.yaml", fmt.Appendf(nil, patcherConfiguration, kind, revision)))
		}
	}

	first := swap(newPKI(t, s, "ed25519"))
	patcher := s.RunExample(t, "webhookpatcher", "-revision", "blue", "-ca-bundle", mount.path("ca.crt"))
	expect("blue", first)

	mount.write("ca.crt", []byte("not a certificate"))
	patcher.WaitForLog("no PEM block of type CERTIFICATE")
	s.Kubectl(t, "patch", "mutatingwebhookconfigurations", "blue", "--type=json", "-p", `[{"op":"remove","path":"/webhooks/1/clientConfig/caBundle"}]`)
	expect("blue", first)

	expect("blue", swap(newPKI(t, s, "ed25519")))
	expect("green", "")
	stopWithinRights(t, patcher)
}
