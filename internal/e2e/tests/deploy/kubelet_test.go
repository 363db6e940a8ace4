package deploy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// A kubelet runs a Pod's one container as a process, with its volumes in temporary folders and
// its monitor on a loopback port.
type kubelet struct {
	t                  *testing.T
	kube               kubernetes.Interface
	pod                corev1.PodSpec
	binary, kubeconfig string
}

// start returns once the numbered replica has passed both of its probes.
func (k kubelet) start(replica int) *harness.Process {
	k.t.Helper()
	c := k.pod.Containers[0]
	port := c.Ports[0]
	listen := fmt.Sprintf("-listen=:%d", port.ContainerPort)
	if !slices.Contains(c.Args, listen) {
		k.t.Fatalf("the arguments %q lack %s", c.Args, listen)
	}
	replacements := []string{listen, "-listen=127.0.0.1:0"}
	for _, m := range c.VolumeMounts {
		replacements = append(replacements, "="+m.MountPath, "="+k.volume(m.Name))
	}
	var command []string
	for _, e := range c.Env {
		value := k.variable(e, replica)
		command, replacements = append(command, e.Name+"="+value), append(replacements, "$("+e.Name+")", value)
	}
	command = append(command, k.binary, "-kubeconfig", k.kubeconfig)
	for _, arg := range c.Args {
		command = append(command, strings.NewReplacer(replacements...).Replace(arg))
	}

	p := harness.Run(k.t, "env", command...)
	for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe} {
		if got := probe.HTTPGet.Port.String(); got != port.Name {
			k.t.Fatalf("a probe names the port %s, want %s", got, port.Name)
		}
		p.AwaitPage(probe.HTTPGet.Path, "ok")
	}
	return p
}

func (k kubelet) variable(e corev1.EnvVar, replica int) string {
	if e.ValueFrom == nil {
		return e.Value
	}
	return map[string]string{
		"spec.nodeName":      node,
		"metadata.name":      fmt.Sprint("pod-", replica),
		"metadata.namespace": namespace,
		"status.podIP":       fmt.Sprint("192.0.2.", replica+1), // Nothing connects to it.
	}[e.ValueFrom.FieldRef.FieldPath]
}

// volume returns a folder with a ConfigMap's data, with a new CA for a Secret, or with nothing.
func (k kubelet) volume(name string) string {
	k.t.Helper()
	dir := k.t.TempDir()
	v := k.pod.Volumes[slices.IndexFunc(k.pod.Volumes, func(v corev1.Volume) bool { return v.Name == name })]
	switch {
	case v.ConfigMap != nil:
		cm, err := k.kube.CoreV1().ConfigMaps(namespace).Get(k.t.Context(), v.ConfigMap.Name, metav1.GetOptions{})
		must(k.t, err)
		for file, text := range cm.Data {
			must(k.t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600))
		}
	case v.Secret != nil:
		cert, key := filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey)
		harness.Exec(k.t, "openssl", "req", "-x509", "-nodes", "-subj", "/CN=ca", "-newkey", "ed25519", "-out", cert, "-keyout", key)
		must(k.t, os.Link(cert, filepath.Join(dir, "ca.crt")))
	}
	return dir
}
