package examples

import (
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestMulticlusterFollowsAnotherServerAndItsOwn(t *testing.T) {
	t.Parallel()
	const label = `jsonpath={.metadata.labels.reconq\.example\.com/managed}`
	home, east := harness.Start(t, harness.Streaming), harness.Start(t, harness.Listing)
	program := home.RunExample(t, "multicluster", "-leader-elect", "-listen", "127.0.0.1:0")
	secrets := tenant{t, home, harness.ExampleNamespace}
	for name, s := range map[string]*harness.Server{"home": home, "east": east} {
		secrets.kubectl("create", "secret", "generic", name, "--from-file=kubeconfig="+harness.Kubeconfig(t, s.Config()))
		secrets.kubectl("label", "secret", name, "reconq.example.com/cluster=true")
		awaitKubectl(t, s, "true", "get", "namespace", "default", "-o", label)
		program.AwaitPage("/metrics", `reconq_informer_synced{cluster="`+name+`",resource="namespaces"} 1`)
		program.AwaitPage("/debug/queues?format=json", `"cluster":"`+name+`","name":"namespaces"`)
	}

	east.Kill(t)
	program.AwaitPage("/metrics", `reconq_informer_healthy{cluster="east",resource="namespaces"} 0`)
	program.AwaitPage("/readyz", "ok")
	home.Kubectl(t, "create", "namespace", "shop")
	awaitKubectl(t, home, "true", "get", "namespace", "shop", "-o", label)
	stopWithinRights(t, program)
}
