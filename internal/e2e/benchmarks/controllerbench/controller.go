package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/e2e/harness"
)

// The fixed churn on the real server.
const (
	edits        = 300
	editInterval = 10 * time.Millisecond
	askEvery     = 4 // so that the reconciler writes
)

var paths = map[harness.Mode]string{harness.Listing: "list and watch", harness.Streaming: "streaming list"}

// wholeController measures a controller on a real server, with each way to sync.
func wholeController(m *podMaker) {
	for _, mode := range []harness.Mode{harness.Listing, harness.Streaming} {
		onRealServer(m, mode)
	}
}

func onRealServer(m *podMaker, mode harness.Mode) {
	server := must(harness.Launch(mode))
	defer server.Stop()
	cfg := server.Config()
	kube := kubernetes.NewForConfigOrDie(cfg)
	keys := populate(server, kube, m, max(scaled(10_000), edits))

	t := newTable(fmt.Sprintf("A controller on a real server: %s Pods, %s (median of %d)", whole(len(keys)), paths[mode], *rounds), everyone...)
	t.measure(*rounds, func(c contender, record func(string, float64)) {
		p := launch(job{contender: c, Host: cfg.Host, TLS: cfg.TLSClientConfig, Resource: "pods", Index: byNode, MaxEdits: edits, TimeEdits: true})
		defer p.stop()
		synced := p.await(Counts{Runs: len(keys)})
		record("Time to sync, s", synced.FirstRun)
		record("Time until all are reconciled, s", synced.Elapsed)
		record("CPU until then, s", synced.CPU)
		record("Requests until then", synced.Requests)
		record("Settled heap, MB", p.settle().Settled/mb)

		before := p.await(Counts{})
		editPods(kube, keys)
		after := p.await(Counts{Edits: edits})
		record("Peak RSS, MB", after.PeakRSS/mb)
		record(fmt.Sprintf("CPU for %d edits, ms", edits), (after.CPU-before.CPU)/ms)
		record("Requests for them", after.Requests-before.Requests)
		record("Event to reconcile, median, µs", median(after.Delays)/us)
		record("Event to reconcile, 95th percentile, µs", quantile(after.Delays, 0.95)/us)
	})
	t.print()
}

// populate stores Pods straight in etcd, as the server would have. Creating each
// and writing its status would take minutes.
func populate(server *harness.Server, kube kubernetes.Interface, m *podMaker, count int) []types.NamespacedName {
	ctx := context.Background()
	keys := make([]types.NamespacedName, count)
	var puts errgroup.Group
	puts.SetLimit(http.DefaultMaxIdleConnsPerHost)
	for n := range keys {
		pod := m.pod(uniform, n)
		pod.ResourceVersion = ""
		keys[n] = types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
		if n%uniform.replicas == 0 && n/uniform.replicas < namespaces {
			must(kube.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pod.Namespace}}, metav1.CreateOptions{}))
		}
		puts.Go(func() error {
			return put(server.EtcdURL(), "/registry/pods/"+keys[n].String(), must(api.Wrap(corev1.SchemeGroupVersion.WithKind("Pod"), pod)))
		})
	}
	check(puts.Wait())
	// This returns once the watch cache, if there is one, has them all.
	last := keys[count-1]
	version := must(kube.CoreV1().Pods(last.Namespace).Patch(ctx, last.Name, types.MergePatchType, editPatch(nextEdit()), metav1.PatchOptions{})).ResourceVersion
	must(kube.CoreV1().Pods(last.Namespace).Get(ctx, last.Name, metav1.GetOptions{ResourceVersion: version}))
	return keys
}

func put(etcd, key string, value []byte) error {
	body := must(json.Marshal(map[string][]byte{"key": []byte(key), "value": value}))
	resp, err := http.Post(etcd+"/v3/kv/put", "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd answered %s: %s", resp.Status, answer)
	}
	return err
}

// editPods edits different Pods, one at a time.
func editPods(kube kubernetes.Interface, keys []types.NamespacedName) {
	tick := time.Tick(editInterval)
	for n := range edits {
		<-tick
		edit, key := nextEdit(), keys[n*len(keys)/edits]
		if n%askEvery == 0 {
			edit += "?"
		}
		must(kube.CoreV1().Pods(key.Namespace).Patch(context.Background(), key.Name, types.MergePatchType, editPatch(edit), metav1.PatchOptions{}))
	}
}

func editPatch(edit string) []byte {
	return must(json.Marshal(map[string]any{"metadata": map[string]any{"annotations": map[string]string{editKey: edit}}}))
}
