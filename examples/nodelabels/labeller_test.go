package main

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/reconq/reconq/examples/internal/demo/demotest"
	"github.com/reconq/reconq/informer/informertest"
)

const betaOS = "beta.kubernetes.io/os"

func newNode() *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{corev1.LabelOSStable: "linux"}, Annotations: map[string]string{"a": "b"}},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}},
		Status:     corev1.NodeStatus{Images: []corev1.ContainerImage{{Names: []string{"web"}}}},
	}
}

// A rig is a cluster with one Node, and a labeller that has settled on the default table.
type rig struct {
	*informertest.Cluster
	t     *testing.T
	nodes coreclient.NodeInterface
}

func run(t *testing.T, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithFiles("rbac.yaml"), informertest.WithObjects(newNode()))
		demotest.Run(cluster, cluster.ConfigAs("reconq-examples", "nodelabels"), "nodelabels", new(options).setup)
		cluster.Settle()
		test(rig{cluster, t, coreclient.NewForConfigOrDie(cluster.Config()).Nodes()})
	})
}

func (r rig) patch(patch string, subresources ...string) {
	r.t.Helper()
	if _, err := r.nodes.Patch(r.t.Context(), "n", types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...); err != nil {
		r.t.Fatal(err)
	}
}

func (r rig) expectOS(want string) *corev1.Node {
	r.t.Helper()
	r.Settle()
	node, err := r.nodes.Get(r.t.Context(), "n", metav1.GetOptions{})
	if err != nil {
		r.t.Fatal(err)
	}
	if got := node.Labels[betaOS]; got != want {
		r.t.Errorf("%s is %q, want %q", betaOS, got, want)
	}
	return node
}

func TestOneWriteLabelsANodeAndKeepsWhatWasTrimmed(t *testing.T) {
	run(t, func(r rig) {
		got, want := r.expectOS("linux"), newNode()
		if diff := cmp.Diff(want.Annotations, got.Annotations) + cmp.Diff(want.Spec, got.Spec) + cmp.Diff(want.Status, got.Status); diff != "" {
			r.t.Errorf("the Node (-want +got):\n%s", diff)
		}
		if writes := r.TakeWrites(); !slices.Equal(writes, []string{"patch nodes n"}) {
			r.t.Errorf("the writes are %q", writes)
		}
	})
}

func TestAChangedOrRemovedLabelIsRepaired(t *testing.T) {
	run(t, func(r rig) {
		r.patch(`{"metadata":{"labels":{"kubernetes.io/os":"windows"}}}`)
		r.expectOS("windows")
		r.patch(`{"metadata":{"labels":{"beta.kubernetes.io/os":null}}}`)
		r.expectOS("windows")
	})
}

func TestAHeartbeatThatCausesAConflictLosesNoRepair(t *testing.T) {
	run(t, func(r rig) {
		lift := r.Fail(informertest.Fault{Verb: "get"})
		r.patch(`{"metadata":{"labels":{"beta.kubernetes.io/os":"plan9"}}}`)
		synctest.Wait()
		release := r.HoldWatches()
		r.patch(`{"status":{"phase":"Running"}}`, "status")
		lift()
		time.Sleep(time.Second)
		release()
		r.expectOS("linux")
	})
}

func TestANodeThatIsRightCostsNoRequest(t *testing.T) {
	run(t, func(r rig) {
		r.Fail(informertest.Fault{Verb: "get", Times: 1})
		r.patch(`{"metadata":{"labels":{"team":"web"}}}`)
		r.Settle()
		if _, err := r.nodes.Get(r.t.Context(), "n", metav1.GetOptions{}); err == nil {
			r.t.Error("the labeller read the Node, and so used up the fault")
		}
	})
}

func TestOnlyLabelsAreCached(t *testing.T) {
	want := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: newNode().Labels}}
	if diff := cmp.Diff(want, onlyLabels(newNode())); diff != "" {
		t.Errorf("the trimmed Node (-want +got):\n%s", diff)
	}
}
