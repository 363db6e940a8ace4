package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/internal/e2e/harness"
)

//go:embed testdata/pod.yaml
var podTemplate string

const (
	namespaces = 50
	nodes      = 100
	replicas   = 20 // of a usual workload
)

// A podMaker makes Pods from one that a real server has stored, so that they have
// its defaults and managedFields.
type podMaker struct {
	model  []byte            // protobuf
	values map[string]string // the model's variables
}

func newPodMaker() *podMaker {
	m := &podMaker{values: podValues(0, 0)}
	pod := new(corev1.Pod)
	check(yaml.UnmarshalStrict([]byte(os.Expand(podTemplate, func(name string) string { return m.values[name] })), pod))

	server := must(harness.Launch(harness.Streaming))
	defer server.Stop()
	ctx, pods := context.Background(), kubernetes.NewForConfigOrDie(server.Config()).CoreV1().Pods(metav1.NamespaceSystem)
	pod.Annotations[editKey] = nextEdit()
	stored := must(pods.Create(ctx, pod, metav1.CreateOptions{FieldManager: "kube-controller-manager"}))
	stored.Status = pod.Status
	m.model = must(must(pods.UpdateStatus(ctx, stored, metav1.UpdateOptions{FieldManager: "kubelet"})).Marshal())
	return m
}

// podValues returns the template's variables, each of a fixed length.
func podValues(workload, n int) map[string]string {
	shared, own := seeded(1, workload), seeded(2, n)
	node := own.IntN(nodes)
	suffix := own.text(letters, 5)[:4] + string(letters[n%len(letters)]) // no two replicas share the last letter
	return map[string]string{
		"APP": fmt.Sprintf("%s-%05d", shared.text(letters, 6), workload), "CHECKSUM": shared.text(hex, 64), "DIGEST": shared.text(hex, 64),
		"SUFFIX": suffix, "TOKEN": own.text(letters, 5), "ID1": own.text(hex, 64), "ID2": own.text(hex, 64),
		"NODE": fmt.Sprintf("worker-pool-%03d", node), "HOST_IP": fmt.Sprintf("192.168.100.%d", 100+node),
		"POD_IP": fmt.Sprintf("10.%d.%d.%d", 100+own.IntN(150), 100+own.IntN(150), 100+own.IntN(150)),
		"TIME":   "2026-01-01T00:00:00Z",
	}
}

// A fleet is a way of dividing Pods into workloads.
type fleet struct {
	name     string
	replicas int
	varied   bool
}

var (
	uniform = fleet{"workloads of 20 replicas, from one template", replicas, false}
	varied  = fleet{"workloads of 3 replicas, all different", 3, true}
)

// pod returns a fleet's nth Pod.
func (m *podMaker) pod(f fleet, n int) *corev1.Pod {
	workload, own := n/f.replicas, seeded(3, n)
	data := m.model
	for name, value := range podValues(workload, n) {
		data = bytes.ReplaceAll(data, []byte(m.values[name]), []byte(value))
	}
	pod := new(corev1.Pod)
	check(pod.Unmarshal(data))
	pod.Namespace, pod.UID = fmt.Sprint("team-", workload%namespaces), own.uid()
	if f.varied {
		vary(pod, seeded(4, workload), own)
	}

	now := metav1.NewTime(pod.Status.StartTime.Add(time.Duration(own.IntN(1<<22)) * time.Second))
	pod.CreationTimestamp, pod.Status.StartTime = now, &now
	for i := range pod.Status.Conditions {
		pod.Status.Conditions[i].LastTransitionTime = now
	}
	for _, s := range pod.Status.ContainerStatuses {
		s.State.Running.StartedAt = now
	}
	return pod
}

// pods returns a fleet's first Pods, ready for a source.
func (m *podMaker) pods(f fleet, count int) dataset {
	return newDataset("pods", count, func(n int) object { return m.pod(f, n) })
}

const (
	hex     = "0123456789abcdef"
	letters = "bcdfghjklmnpqrstvwxz2456789" // those of generated names
)

type random struct{ *rand.Rand }

// seeded gives the same numbers for the same purpose and n.
func seeded(purpose uint64, n int) random { return random{rand.New(rand.NewPCG(purpose, uint64(n)))} }

func (r random) text(alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(text)
}

func (r random) uid() types.UID {
	h := r.text(hex, 32)
	return types.UID(h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:])
}
