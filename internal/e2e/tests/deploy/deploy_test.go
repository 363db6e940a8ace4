// Package deploy_test checks the manifests of the examples and of the manual's operator, as far
// as is possible with no kubelet and no container engine.
package deploy_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/reconq/reconq/internal/e2e/harness"
)

const namespace, node = harness.ExampleNamespace, "node-1"

func TestEveryManifest(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Streaming)
	kube := kubernetes.NewForConfigOrDie(s.Config())
	_, err := kube.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}, metav1.CreateOptions{})
	must(t, err)
	s.Kubectl(t, "create", "namespace", restricted)
	s.Kubectl(t, "label", "namespace", restricted, "pod-security.kubernetes.io/enforce=restricted")
	s.Kubectl(t, "create", "serviceaccount", "default", "--namespace", restricted)

	folders := []string{sitesFolder(t)}
	for _, name := range harness.Examples(t) {
		folders = append(folders, harness.Path(t, "examples", name))
	}
	for _, folder := range folders {
		name := filepath.Base(folder)
		t.Run(name, func(t *testing.T) {
			apply(t, s, folder, "crd.yaml", "rbac.yaml", "deploy.yaml")
			pod, replicas := workload(t, kube, name)
			if want := "reconq-" + name + ":dev"; pod.Containers[0].Image != want {
				t.Errorf("the image is %s, want %s", pod.Containers[0].Image, want)
			}
			checkSecurity(t, kube, *pod.DeepCopy())
			k := kubelet{t, kube, pod, harness.BuildFolder(t, folder), harness.Kubeconfig(t, s.Account(t, namespace, pod.ServiceAccountName))}
			checkReplicas(t, k, replicas)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// apply applies a folder's files strictly. Only crd.yaml may be missing.
func apply(t *testing.T, s *harness.Server, folder string, files ...string) {
	t.Helper()
	args := []string{"apply", "--validate=strict", "--warnings-as-errors"}
	for _, file := range files {
		path := filepath.Join(folder, file)
		_, err := os.Stat(path)
		if err == nil || file != "crd.yaml" {
			args = append(args, "-f", path)
		}
	}
	s.Kubectl(t, args...)
}

// workload returns the Pod of the named Deployment or DaemonSet, and how many to run.
func workload(t *testing.T, kube kubernetes.Interface, name string) (pod corev1.PodSpec, replicas int) {
	t.Helper()
	deployment, err := kube.AppsV1().Deployments(namespace).Get(t.Context(), name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		must(t, err)
		return deployment.Spec.Template.Spec, int(*deployment.Spec.Replicas)
	}
	daemons, err := kube.AppsV1().DaemonSets(namespace).Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	return daemons.Spec.Template.Spec, 1
}

// restricted is a namespace that enforces the Pod security standard of that name.
const restricted = "restricted"

// checkSecurity allows a Pod one thing beyond the restricted standard: a folder on its node,
// and being root in order to write there.
func checkSecurity(t *testing.T, kube kubernetes.Interface, pod corev1.PodSpec) {
	t.Helper()
	for i, v := range pod.Volumes {
		if v.HostPath != nil {
			pod.Volumes[i].VolumeSource = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
			pod.SecurityContext.RunAsNonRoot, pod.SecurityContext.RunAsUser = new(true), nil
		}
	}
	pod.ServiceAccountName, pod.DeprecatedServiceAccount = "", ""
	admit := func() error {
		_, err := kube.CoreV1().Pods(restricted).Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Spec: pod},
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	must(t, admit())
	pod.SecurityContext = nil
	if err := admit(); !apierrors.IsForbidden(err) {
		t.Errorf("a Pod that may run as root gives %v, so the standard is not enforced", err)
	}
}

// checkReplicas has the replicas pass their probes, take turns to lead, and stop cleanly.
func checkReplicas(t *testing.T, k kubelet, n int) {
	t.Helper()
	elected := slices.Contains(k.pod.Containers[0].Args, "-leader-elect")
	var replicas []*harness.Process
	for i := range n {
		replicas = append(replicas, k.start(i))
		if elected {
			replicas[0].WaitForLog("acquired lease")
		}
	}
	for _, r := range replicas {
		if elected {
			r.WaitForLog("acquired lease")
		}
		r.Stop()
		if strings.Contains(r.Log(), "forbidden") {
			t.Error("a replica lacks a right")
		}
	}
	leases, err := k.kube.CoordinationV1().Leases(namespace).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	for _, l := range leases.Items {
		if holder := l.Spec.HolderIdentity; l.Name == k.pod.ServiceAccountName && holder != nil && *holder != "" {
			t.Errorf("the Lease is still held by %s", *holder)
		}
	}
}
