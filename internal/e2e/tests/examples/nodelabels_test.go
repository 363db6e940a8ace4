package examples

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestNodeLabellerRepairsLabelsAndKeepsWhatItDoesNotCache(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Streaming)
	if _, err := coreclient.NewForConfigOrDie(s.Config()).Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{"zone": "a", "pool": "web"}, Annotations: map[string]string{"owner": "ops"}},
		Spec:       corev1.NodeSpec{ProviderID: "test://n"},
	}, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	expect := func(labels string) {
		t.Helper()
		awaitKubectl(t, s, labels+" ops test://n", "get", "node", "n", "-o", "jsonpath={.metadata.labels} {.metadata.annotations.owner} {.spec.providerID}")
	}

	labeller := s.RunExample(t, "nodelabels", "-rule", "zone=old-zone,create", "-rule", "pool=old-pool")
	expect(`{"old-zone":"a","pool":"web","zone":"a"}`)
	s.Kubectl(t, "label", "node", "n", "--overwrite", "zone=b", "old-pool=db")
	expect(`{"old-pool":"web","old-zone":"b","pool":"web","zone":"b"}`)
	stopWithinRights(t, labeller)
}
