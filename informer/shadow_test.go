package informer_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

// shadow makes the client under test a shadow, and checks at the end that nothing has been
// stored since. The journal has each change as "patch configmaps ns/a data.v".
func (w *world) shadow() *journal {
	changes := new(journal)
	w.reconnect(informer.WithShadow(func(c informer.Change) {
		changes.add("%s", strings.Join(append([]string{c.Verb, c.Resource, c.Key.String()}, c.Fields...), " "))
	}))
	stored := func() string {
		return must(w.kube.CoreV1().ConfigMaps("").List(context.Background(), metav1.ListOptions{})).ResourceVersion
	}
	before := stored()
	w.Cleanup(func() { w.equal(stored(), before) })
	return changes
}

func TestAShadowReportsItsWritesAndStoresNone(t *testing.T) {
	inOneMode(t, func(w *world) {
		ctx, cm := w.Context(), w.put("a", "1")
		changes := w.shadow()
		maps := watch(w, filter{})
		w.start()
		w.equal(w.client.IsShadow(), true)

		must(maps.Create(ctx, newMap("b", "1")))
		changed := must(maps.Modify(ctx, cm, func(cm configMap) { cm.Data["v"], cm.Labels = "2", map[string]string{"example.com/k": "x"} }))
		must(maps.Update(ctx, newMap("a", "3")))
		must(maps.Apply(ctx, applycorev1.ConfigMap("c", "ns"), "m"))
		w.ok(maps.Delete(ctx, cm))
		w.equal(show(changed, nil), "a=2")
		w.equal(showAll(maps.List("", nil)), "a=1")
		w.expect(changes, "create configmaps ns/b", "patch configmaps ns/a data.v metadata.labels[example.com/k]",
			"update configmaps ns/a data.v", "create configmaps ns/c", "delete configmaps ns/a")
	})
}

func TestAShadowReportsNoWriteThatWouldChangeNothing(t *testing.T) {
	inOneMode(t, func(w *world) {
		ctx, cm := w.Context(), w.put("a", "1")
		changes := w.shadow()
		maps := informer.NewWriter[configMap](w.client)
		must(maps.Update(ctx, cm))
		must(maps.Apply(ctx, applycorev1.ConfigMap("a", "ns").WithData(cm.Data), "m"))
		must(maps.Modify(ctx, cm, setValue("2"), informer.DryRun()))
		w.ok(maps.Delete(ctx, cm, informer.DryRun()))
		w.ok(maps.Delete(ctx, newMap("absent", "")))
		w.says(errorOf(maps.Create(ctx, newMap("a", "2"))), "already exists")
		w.expect(changes)
	})
}

func TestAShadowCoversAClientset(t *testing.T) {
	inEachEncoding(t, func(w *world, contentType string) {
		ctx := w.Context()
		w.put("a", "1", "k=x")
		w.put("b", "1", "k=x")
		w.put("c", "1")
		changes := w.shadow()
		other := w.clientset(contentType).CoreV1().ConfigMaps("ns")
		generated := newMap("", "1")
		generated.GenerateName = "new-"
		must(other.Create(ctx, generated, metav1.CreateOptions{}))
		must(other.Update(ctx, newMap("c", "2"), metav1.UpdateOptions{}))
		w.ok(other.Delete(ctx, "c", metav1.DeleteOptions{}))
		w.ok(other.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "k=x"}))
		// The reply to this one shows no data.
		must(metadata.NewForConfigOrDie(w.client.Config()).Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Namespace("ns").
			Patch(ctx, "a", types.MergePatchType, []byte(`{"data":{"w":"secret"}}`), metav1.PatchOptions{}))
		w.expect(changes, "create configmaps ns/new-", "update configmaps ns/c data.v", "delete configmaps ns/c",
			"delete configmaps ns/a", "delete configmaps ns/b", "patch configmaps ns/a data.w")
	})
}

func TestAShadowNeedsOnlyTheRightToList(t *testing.T) {
	inOneMode(t, func(w *world) {
		cm := w.put("a", "1")
		changes := w.shadow()
		patch := func(value string) {
			must(informer.NewWriter[configMap](w.client).Patch(w.Context(), cm, types.MergePatchType, []byte(`{"data":{"v":"`+value+`"}}`)))
		}
		w.Fail(informertest.Fault{Verb: "get", Resource: "configmaps", Err: forbidden})
		patch("1")
		patch("2")
		w.expect(changes, "patch configmaps ns/a data.v")

		lift := w.Fail(informertest.Fault{Verb: "list", Resource: "configmaps", Err: forbidden})
		patch("1")
		lift()
		w.expect(changes, "patch configmaps ns/a")
	})
}

func TestAShadowRefusesWhatCannotBeADryRun(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "1")
		w.shadow()
		const pod, cm = "/api/v1/namespaces/ns/pods/p", "/api/v1/namespaces/ns/configmaps/a"
		client := must(rest.HTTPClientFor(w.client.Config()))
		for _, r := range []struct{ method, url, header, value, body string }{
			{method: "POST", url: w.config.Host + pod + "/exec"},
			{method: "POST", url: w.config.Host + "/api/v1/namespaces/ns/serviceaccounts/default/token"},
			{method: "GET", url: w.config.Host + pod + "/attach"},
			{method: "GET", url: w.config.Host + "/api/v1/nodes/n/proxy/exec/ns/p/app"},
			{method: "GET", url: "http://other.invalid" + pod + "/exec", header: "Upgrade", value: "websocket"},
			{method: "GET", url: "http://other.invalid" + pod + "/exec", header: "Sec-WebSocket-Protocol", value: "v5.channel.k8s.io"},
			{method: "PUT", url: w.config.Host + pod + "/proxy/status"},
			{method: "POST", url: w.config.Host + pod + "/../p/exec"},
			{method: "PUT", url: w.config.Host + "/apis/example.com/v1/namespaces/ns/machines/m/restart"},
			{method: "PUT", url: w.config.Host + "/debug/flags/v"},
			{method: "DELETE", url: "http://other.invalid" + cm},
			{method: "DELETE", url: w.config.Host + cm, header: "Content-Type", value: "application/yaml", body: "kind: DeleteOptions"},
			{method: "DELETE", url: w.config.Host + cm, header: "Content-Type", value: "application/json", body: "{"},
			{method: "DELETE", url: w.config.Host + cm, header: "Content-Type", value: "application/vnd.kubernetes.protobuf", body: "{}"},
		} {
			req := must(http.NewRequestWithContext(w.Context(), r.method, r.url, strings.NewReader(r.body)))
			if r.header != "" {
				req.Header[r.header] = []string{r.value}
			}
			w.says(errorOf(client.Do(req)), "a shadow run refuses this request") //nolint:bodyclose // There is no response.
		}
		w.expect(&w.requests)
	})
}

func TestAShadowWorksOnlyUnderAStoredFinalizerAndNeverCleansUp(t *testing.T) {
	inOneMode(t, func(w *world) {
		ctx, going := w.Context(), newMap("going", "1")
		going.Finalizers = []string{"example.com/f"}
		must(w.kube.CoreV1().ConfigMaps("ns").Create(ctx, going, metav1.CreateOptions{}))
		w.remove("going")
		w.put("new", "1")
		going.Name = "staying"
		must(w.kube.CoreV1().ConfigMaps("ns").Create(ctx, going, metav1.CreateOptions{}))
		changes := w.shadow()
		maps := watch(w, filter{})
		w.start()
		note := func(what string) func(context.Context, configMap) error {
			return func(_ context.Context, cm configMap) error {
				changes.add("%s %s", what, cm.Name)
				return nil
			}
		}
		for _, cm := range must(maps.List("", nil)) {
			w.ok(maps.Finalize(ctx, cm, informer.Finalizer[configMap]{Name: "example.com/f", Work: note("work on"), CleanUp: note("clean up")}))
		}
		w.ok(maps.Delete(ctx, must(maps.Get(key("going")))))
		w.expect(changes, "patch configmaps ns/going metadata.finalizers[0]", "patch configmaps ns/new metadata.finalizers[0]", "work on staying")
	})
}

func TestAnyClientIsAShadowWithAShadowsContext(t *testing.T) {
	inOneMode(t, func(w *world) {
		going := newMap("going", "1")
		going.Finalizers = []string{"example.com/f"}
		must(w.kube.CoreV1().ConfigMaps("ns").Create(w.Context(), going, metav1.CreateOptions{}))
		w.remove("going")
		a, changes := w.put("a", "1"), w.shadow()
		second := must(informer.NewClient(w.Config()))
		maps := informer.New[configMap](second)
		w.Cluster.Run(second)
		contexts := make(chan context.Context)
		w.Cluster.Run(w.client, informer.RunnerFunc(func(ctx context.Context) error {
			contexts <- ctx
			return nil
		}))
		ctx := <-contexts
		w.Settle()

		must(maps.Modify(ctx, a, setValue("2")))
		w.ok(maps.Delete(ctx, a))
		must(kubernetes.NewForConfigOrDie(second.Config()).CoreV1().ConfigMaps("ns").Create(ctx, newMap("b", "1"), metav1.CreateOptions{}))
		forbid := func(context.Context, configMap) error { return errors.New("it was called") }
		w.ok(maps.Finalize(ctx, must(maps.Get(key("going"))), informer.Finalizer[configMap]{Name: "example.com/f", Work: forbid, CleanUp: forbid}))

		w.equal(showAll(maps.List("", nil)), "a=1 going=1")
		w.expect(changes, "patch configmaps ns/a data.v", "delete configmaps ns/a", "create configmaps ns/b", "patch configmaps ns/going metadata.finalizers[0]")
	})
}

func TestAClientOnAShadowsConfigIsAShadow(t *testing.T) {
	inOneMode(t, func(w *world) {
		a, changes := w.put("a", "1"), w.shadow()
		onTransport := rest.AnonymousClientConfig(w.client.Config()) // as the bridge builds its Client
		onTransport.Transport = must(rest.TransportFor(w.client.Config()))
		for _, cfg := range []*rest.Config{w.client.Config(), onTransport} {
			second := must(informer.NewClient(cfg))
			maps := informer.New[configMap](second)
			w.Cluster.Run(second)
			w.Settle()
			w.equal(second.IsShadow(), true)
			w.ok(maps.Delete(w.Context(), a))
			w.equal(showAll(maps.List("", nil)), "a=1")
			w.expect(changes, "delete configmaps ns/a")
		}
	})
}
