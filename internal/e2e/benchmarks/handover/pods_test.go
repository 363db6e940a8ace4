package handover

import (
	"crypto/sha256"
	"fmt"
	"os"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// createPods stores running Pods, in workloads of 20, from controllerbench's template.
func createPods(b *testing.B, server *harness.Server, count int) {
	template, err := os.ReadFile("../controllerbench/testdata/pod.yaml")
	if err != nil {
		b.Fatal(err)
	}
	cfg := server.Config()
	cfg.ContentType = runtime.ContentTypeProtobuf
	pods := kubernetes.NewForConfigOrDie(cfg).CoreV1().Pods(metav1.NamespaceSystem)
	create := func(n int) error {
		pod, values := new(corev1.Pod), podValues(n)
		if err := yaml.Unmarshal([]byte(os.Expand(string(template), func(name string) string { return values[name] })), pod); err != nil {
			return err
		}
		stored, err := pods.Create(b.Context(), pod, metav1.CreateOptions{FieldManager: "kube-controller-manager"})
		if err != nil {
			return err
		}
		stored.Status = pod.Status
		_, err = pods.UpdateStatus(b.Context(), stored, metav1.UpdateOptions{FieldManager: "kubelet"})
		return err
	}

	const writers = 16
	var wg sync.WaitGroup
	for first := range writers {
		wg.Go(func() {
			for n := first; n < count && !b.Failed(); n += writers {
				if err := create(n); err != nil {
					b.Error(err)
				}
			}
		})
	}
	wg.Wait()
	if b.Failed() {
		b.FailNow()
	}
}

// podValues returns the template's variables for the nth Pod.
func podValues(n int) map[string]string {
	hash := func(purpose string, n int) string {
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, purpose, n)))
	}
	workload, node := n/20, n%100
	return map[string]string{
		"APP": fmt.Sprintf("worker-%05d", workload), "CHECKSUM": hash("checksum", workload), "DIGEST": hash("digest", workload),
		"SUFFIX": fmt.Sprintf("x%04d", n%20), "TOKEN": "t" + hash("token", n)[:4], "ID1": hash("first", n), "ID2": hash("second", n),
		"NODE": fmt.Sprintf("worker-pool-%03d", node), "HOST_IP": fmt.Sprintf("192.168.100.%d", 100+node),
		"POD_IP": fmt.Sprintf("10.100.%d.%d", n/250%250, 1+n%250), "TIME": "2026-01-01T00:00:00Z",
	}
}
