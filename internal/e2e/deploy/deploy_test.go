// Package deploy_test checks the examples' Deployment as far as is possible with
// no kubelet and no container engine.
package deploy_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/reconq/reconq/internal/e2e/harness"
)

const example, namespace = "csrsigner", harness.ExampleNamespace

func TestTheDeployment(t *testing.T) {
	s := harness.Start(t, harness.Listing)
	kube := kubernetes.NewForConfigOrDie(s.Config())
	ca := t.TempDir()
	cert, key := filepath.Join(ca, corev1.TLSCertKey), filepath.Join(ca, corev1.TLSPrivateKeyKey)
	harness.Exec(t, "openssl", "req", "-x509", "-nodes", "-subj", "/CN=ca", "-newkey", "ed25519", "-out", cert, "-keyout", key)

	s.Kubectl(t, "apply", "-f", harness.Path(t, "examples", example, "rbac.yaml"))
	s.Kubectl(t, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	s.Kubectl(t, "apply", "--validate=strict", "--warnings-as-errors", "-f", harness.Path(t, "examples", "deployment.yaml"))
	deployment, err := kube.AppsV1().Deployments(namespace).Get(t.Context(), example, metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}

	t.Run("its Pods meet the restricted security standard", func(t *testing.T) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: example}, Spec: *deployment.Spec.Template.Spec.DeepCopy()}
		admit := func() error {
			_, err := kube.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			return err
		}
		if err := admit(); err != nil {
			t.Error(err)
		}
		pod.Spec.SecurityContext = nil
		if err := admit(); !apierrors.IsForbidden(err) {
			t.Errorf("a Pod that may run as root gives %v, so the standard is not enforced", err)
		}
	})

	t.Run("its replicas pass their probes and take turns to lead", func(t *testing.T) {
		account := harness.Kubeconfig(t, s.Account(t, namespace, deployment.Spec.Template.Spec.ServiceAccountName))
		for _, r := range startReplicas(t, deployment, account, ca) {
			r.await(t, "/metrics", `leader_election_master_status{name="`+example+`"} 1`)
			r.Stop()
			if strings.Contains(r.Log(), "forbidden") {
				t.Error("a replica lacks a right")
			}
		}
		if holder := s.Kubectl(t, "get", "lease", example, "-n", namespace, "-o", "jsonpath={.spec.holderIdentity}"); holder != "" {
			t.Errorf("the Lease is still held by %s", holder)
		}
	})
}

type replica struct {
	*harness.Process
	url string
}

// startReplicas plays the kubelet. It returns the leader first.
func startReplicas(t *testing.T, d *appsv1.Deployment, kubeconfig, volume string) (replicas []replica) {
	binary := harness.Build(t, example)
	c := d.Spec.Template.Spec.Containers[0]
	port := c.Ports[0]
	listen := fmt.Sprintf("-listen=:%d", port.ContainerPort)
	if !slices.Contains(c.Args, listen) {
		t.Fatalf("the arguments %q lack %s", c.Args, listen)
	}
	local := strings.NewReplacer(listen, "-listen=127.0.0.1:0", "="+c.VolumeMounts[0].MountPath, "="+volume)
	args := []string{"-kubeconfig", kubeconfig}
	for _, arg := range c.Args {
		args = append(args, local.Replace(arg))
	}

	for range *d.Spec.Replicas {
		r := replica{Process: harness.Run(t, binary, args...)}
		r.WaitForLog("Serving the monitor")
		r.url = regexp.MustCompile(`url="(.*?)"`).FindStringSubmatch(r.Log())[1]
		for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe} {
			if got := probe.HTTPGet.Port.String(); got != port.Name {
				t.Fatalf("a probe names the port %s, want %s", got, port.Name)
			}
			r.await(t, probe.HTTPGet.Path, "ok")
		}
		if replicas = append(replicas, r); len(replicas) == 1 {
			r.WaitForLog("acquired lease")
		}
	}
	return replicas
}

func (r replica) await(t *testing.T, path, text string) {
	t.Helper()
	harness.Eventually(t, path+" shows "+text, func() error {
		resp, err := http.Get(r.url + path)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		if resp.StatusCode != http.StatusOK || !strings.Contains(string(body), text) {
			return errors.Join(fmt.Errorf("%s: %.200s", resp.Status, body), err)
		}
		return nil
	})
}
