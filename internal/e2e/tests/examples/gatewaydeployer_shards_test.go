package examples

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconq/reconq/internal/e2e/harness"
)

var gatewayCount = flag.Int("gateways", 30, "how many Gateways the three shards of gatewaydeployer serve; a multiple of 3")

const shardLabel = "reconq.example.com/shard"

// A fleet is a server with Gateways named for their first shard, as a0, b0, c0 and a1.
type fleet struct {
	tenant
	client     client.Client
	kubeconfig string
	binary     string
}

func TestGatewaydeployerScalesOutByShards(t *testing.T) {
	t.Parallel()
	f, each := newFleet(t), *gatewayCount/3
	leaders, standbys := map[string]*harness.Process{}, map[string]*harness.Process{}
	for _, shard := range []string{"a", "b", "c"} {
		leaders[shard] = f.start("-leader-elect", "-shard", shard)
		awaitKubectl(t, f.s, "gatewaydeployer."+shard, "get", "lease", "gatewaydeployer."+shard, "-n", harness.ExampleNamespace, "--ignore-not-found", "-o", "jsonpath={.metadata.name}")
		standbys[shard] = f.start("-leader-elect", "-shard", shard)
	}
	holds := func(shard string, n int) {
		awaitObjects(leaders[shard], "gateways.reconq.example.com", n)
		awaitObjects(standbys[shard], "gateways.reconq.example.com", n)
	}
	start := time.Now()
	for shard := range leaders {
		f.applyGateways(shard, 0, each, "proxy:1")
	}
	f.awaitCount("gateways", "{.items[*].status.conditions[0].reason}", "Applied", 3*each)
	t.Logf("%d Gateways were created and deployed in %v", 3*each, time.Since(start).Round(time.Second))
	for shard := range leaders {
		holds(shard, each)
	}
	f.logMemory("-shard", "a")
	f.logMemory()

	// A Gateway moves with its finalizer, and its children are not touched.
	const children, versions = "serviceaccounts,deployments,services", "{.items[*].metadata.resourceVersion}"
	ofA0 := func(jsonpath string) string {
		return f.kubectl("get", children, "-l", "reconq.example.com/gateway=a0", "-o", "jsonpath="+jsonpath)
	}
	before := ofA0(versions)
	f.kubectl("label", "gateway/a0", "--overwrite", shardLabel+"=b")
	holds("a", each-1)
	holds("b", each+1)
	stopWithinRights(t, standbys["a"], leaders["a"])
	if after := ofA0(versions); after != before || len(strings.Fields(after)) != 3 {
		t.Errorf("the children's versions went from %s to %s", before, after)
	}
	f.await("gateway/a0", "{.metadata.finalizers[*]}", "reconq.example.com/gateway-teardown")
	f.kubectl("delete", "gateway/a0", "--timeout="+harness.Patience.String())
	if left := ofA0(versions); left != "" { // There is no garbage collector here.
		t.Errorf("the new shard left children, of the versions %s", left)
	}

	// A leader dies in the middle of its work, and more arrives while there is none.
	f.applyGateways("c", 0, each/2, "proxy:2")
	leaders["c"].Kill()
	start = time.Now()
	f.applyGateways("c", each/2, each, "proxy:2")
	f.kubectl("delete", "gateway/c0", "--wait=false")
	f.awaitCount("deployments", "{.items[*].spec.template.spec.containers[0].image}", "proxy:2", each-1)
	f.await("gateway/c0", "{.metadata.name}", "")
	f.awaitCount(children, "{.items[*].metadata.ownerReferences[0].kind}", "Gateway", 3*(3*each-2))
	t.Logf("the standby had done the killed leader's work after %v", time.Since(start).Round(time.Second))

	// This is the manual's search for Gateways that no shard has.
	f.kubectl("label", "gateway/b0", shardLabel+"-")
	f.kubectl("label", "gateway/b1", "--overwrite", shardLabel+"=d")
	awaitKubectl(t, f.s, "b0 b1", "get", "gateways", "-A", "-l", shardLabel+" notin (a,b,c)", "-o", "jsonpath={.items[*].metadata.name}")
	stopWithinRights(t, standbys["b"], leaders["b"], standbys["c"])
}

func newFleet(t *testing.T) fleet {
	u := newGatewayTenant(t)
	c, err := client.New(u.s.Config(), client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return fleet{u, c, harness.Kubeconfig(t, u.s.ExampleAccount(t, "gatewaydeployer")), harness.Build(t, "gatewaydeployer")}
}

func (f fleet) start(args ...string) *harness.Process {
	return harness.Run(f.t, f.binary, append(args, "-kubeconfig", f.kubeconfig, "-listen", "127.0.0.1:0")...)
}

func (f fleet) applyGateways(shard string, from, to int, image string) {
	var writes errgroup.Group
	writes.SetLimit(4)
	for i := from; i < to; i++ {
		gw := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "reconq.example.com/v1alpha1", "kind": "Gateway",
			"metadata": map[string]any{"namespace": f.namespace, "name": fmt.Sprint(shard, i), "labels": map[string]any{shardLabel: shard}},
			"spec":     map[string]any{"image": image, "ports": []any{int64(80)}},
		}}
		writes.Go(func() error {
			return f.client.Apply(f.t.Context(), client.ApplyConfigurationFromUnstructured(gw), client.FieldOwner("user"))
		})
	}
	if err := writes.Wait(); err != nil {
		f.t.Fatal(err)
	}
}

// awaitCount waits until kubectl prints a word n times, for as long as the count keeps changing.
func (f fleet) awaitCount(objects, jsonpath, word string, n int) {
	f.t.Helper()
	for last := -1; last != n; {
		harness.Eventually(f.t, fmt.Sprintf("%d %s have %s", n, objects, word), func() error {
			time.Sleep(time.Duration(n) * 3 * time.Millisecond) // Long lists would starve the operator.
			count := strings.Count(f.get(objects, jsonpath), word)
			if count == last {
				return fmt.Errorf("%d have", count)
			}
			last = count
			return nil
		})
	}
}

func awaitObjects(p *harness.Process, resource string, n int) {
	p.AwaitPage("/metrics", fmt.Sprintf("reconq_informer_objects{resource=%q} %d\n", resource, n))
}

// logMemory starts one more replica, which has nothing to write, and logs what it holds once it has
// reconciled each of its Gateways.
func (f fleet) logMemory(args ...string) {
	p := f.start(args...)
	defer p.Stop()
	p.AwaitPage("/readyz", "")
	var page []byte
	value := func(series string) (sum float64) {
		for _, match := range regexp.MustCompile(`(?m)^`+series+`\S* (\S+)$`).FindAllSubmatch(page, -1) {
			n, _ := strconv.ParseFloat(string(match[1]), 64)
			sum += n
		}
		return sum
	}
	const gateways = `reconq_informer_objects{resource="gateways`
	harness.Eventually(f.t, "the replica has reconciled each Gateway", func() error {
		resp, err := http.Get(regexp.MustCompile(`url="(.*?)"`).FindStringSubmatch(p.Log())[1] + "/metrics")
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		page, err = io.ReadAll(resp.Body)
		if runs := value("reconq_reconcile_total"); err == nil && runs < value(gateways) {
			return fmt.Errorf("it has made %v runs", runs)
		}
		return err
	})
	f.t.Logf("a replica with the flags %q: %v Gateways, %v objects in all, a heap goal of %.1f MiB, %.1f MiB resident, %.1fs of CPU", args,
		value(gateways), value("reconq_informer_objects"), value("go_memstats_next_gc_bytes")/(1<<20),
		value("process_resident_memory_bytes")/(1<<20), value("process_cpu_seconds_total"))
	if writes := value(`rest_client_requests_total{.*method="PATCH"`); writes > 0 {
		f.t.Errorf("it sent %v writes", writes)
	}
}
