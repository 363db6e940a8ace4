package deploy_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// outage refuses every Deployment, each time with another text, as a webhook that is down does.
const outage = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: outage}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]}
  validations: [{expression: "false", messageExpression: "'request ' + object.metadata.uid + ' has failed'"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: outage}
spec: {policyName: outage, validationActions: [Deny]}
`

func applyText(t *testing.T, s *harness.Server, text string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "objects.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	s.Kubectl(t, "apply", "-f", path)
}

func beginOutage(t *testing.T, s *harness.Server) {
	applyText(t, s, outage)
	labels := map[string]string{"app": "probe"}
	probe := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}}},
	}}
	deployments := kubernetes.NewForConfigOrDie(s.Config()).AppsV1().Deployments("default")
	harness.Eventually(t, "the policy is in force", func() error {
		if _, err := deployments.Create(t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); !strings.Contains(fmt.Sprint(err), "has failed") {
			return fmt.Errorf("a dry run gives %w", err)
		}
		return nil
	})
}

func TestOperatorsReportAnOutageWithoutLoopingAndThenBecomeReady(t *testing.T) {
	t.Parallel()
	harness.Require(t, 30, "ValidatingAdmissionPolicy")
	s := harness.Start(t, harness.Streaming)
	operators := []*struct {
		folder, object string
		process        *harness.Process
		statusWrites   atomic.Int64
	}{{folder: sitesFolder(t), object: "site/blog"}, {folder: harness.Path(t, "examples", "gatewaydeployer"), object: "gateway/edge"}}
	for _, o := range operators {
		apply(t, s, o.folder, "crd.yaml", "rbac.yaml")
	}
	s.Kubectl(t, "wait", "--for=condition=Established", "crd", "--all")
	beginOutage(t, s)
	applyText(t, s, `
apiVersion: example.com/v1
kind: Site
metadata: {name: blog}
spec: {image: web}
---
apiVersion: reconq.example.com/v1alpha1
kind: Gateway
metadata: {name: edge}
spec: {image: proxy}`)

	binaries := []string{harness.BuildFolder(t, operators[0].folder), harness.BuildFolder(t, operators[1].folder)}
	for i, o := range operators {
		proxy, err := harness.NewProxy(s.Account(t, namespace, filepath.Base(o.folder)))
		must(t, err)
		t.Cleanup(proxy.Close)
		proxy.Fail(func(r *http.Request) int {
			if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/status") {
				o.statusWrites.Add(1)
			}
			return 0
		})
		o.process = harness.Run(t, binaries[i], "-kubeconfig", harness.Kubeconfig(t, proxy.Config()))
	}
	for _, o := range operators {
		harness.Eventually(t, "the status has had several texts", func() error {
			if n := o.statusWrites.Load(); n < 7 {
				return fmt.Errorf("it has had %d", n)
			}
			return nil
		})
	}
	time.Sleep(time.Second) // A loop would make dozens of writes, where a minute's backoff allows 14.
	for _, o := range operators {
		s.Kubectl(t, "wait", "--for=condition=Ready=False", o.object)
		text := s.Kubectl(t, "get", o.object, "-o", `jsonpath={.status.conditions[?(@.type=="Ready")].message}`)
		if n := o.statusWrites.Load(); n > 17 || !strings.Contains(text, "has failed") || strings.Contains(o.process.Log(), "laps=") {
			t.Errorf("%s says %q after %d writes", o.object, text, n)
		}
	}

	s.Kubectl(t, "delete", "validatingadmissionpolicybinding", "outage")
	for _, o := range operators {
		s.Kubectl(t, "wait", "--timeout=2m", `--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=RollingOut`, o.object)
		s.Kubectl(t, "patch", "deployment", filepath.Base(o.object), "--subresource=status", "--type=merge", "--patch",
			"status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}")
		s.Kubectl(t, "wait", "--for=condition=Ready", o.object)
		o.process.Stop()
	}
}
