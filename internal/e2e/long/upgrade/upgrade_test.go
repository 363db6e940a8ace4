//go:build upgrade

package upgrade

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/reconq/reconq/internal/e2e/harness"
)

var base = flag.String("base", "", "the release's `commit`")

// unpackRelease returns a folder with the release's source.
func unpackRelease(t *testing.T) string {
	dir := t.TempDir()
	archive := filepath.Join(t.TempDir(), "source.tar")
	harness.Exec(t, "git", "-C", harness.Path(t), "archive", "--output", archive, *base)
	harness.Exec(t, "tar", "-C", dir, "-xf", archive)
	return dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestReplicasOfTheReleaseAndNewOnesShareALease(t *testing.T) {
	s := harness.Start(t, harness.Streaming)
	kube := kubernetes.NewForConfigOrDie(s.Config())
	binaries := map[string]string{"old": filepath.Join(t.TempDir(), "nodelabels"), "new": harness.Build(t, "nodelabels")}
	harness.Exec(t, "go", "build", "-C", unpackRelease(t), "-buildvcs=false", "-o", binaries["old"], "./examples/nodelabels")
	kubeconfig := harness.Kubeconfig(t, s.ExampleAccount(t, "nodelabels"))

	// Each replica copies a label to one of its own, which shows who is at work.
	replicas, nodes := map[string]*harness.Process{}, 0
	start := func(name, version string) {
		replicas[name] = harness.Run(t, binaries[version], "-kubeconfig", kubeconfig, "-leader-elect", "-rule", "zone="+name+",create")
	}
	worksAlone := func(name string) {
		t.Helper()
		nodes++
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node", nodes), Labels: map[string]string{"zone": "a"}}}
		_, err := kube.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})
		check(t, err)
		awaitRenewals(t, kube, 3) // By then a standby has looked at the Lease.
		harness.Eventually(t, name+" works alone", func() error {
			node, err := kube.CoreV1().Nodes().Get(t.Context(), node.Name, metav1.GetOptions{})
			if err == nil && (node.Labels[name] == "" || len(node.Labels) != 2) {
				return fmt.Errorf("the labels are %v", node.Labels)
			}
			return err
		})
	}

	start("first", "old")
	worksAlone("first")
	leader := "first"
	for _, step := range []struct {
		name, version string
		end           func(*harness.Process)
	}{
		{"upgraded", "new", (*harness.Process).Stop},
		{"rolled-back", "old", (*harness.Process).Stop},
		{"upgraded-after-a-crash", "new", (*harness.Process).Kill},
		{"rolled-back-after-a-crash", "old", (*harness.Process).Kill},
	} {
		start(step.name, step.version)
		worksAlone(leader)
		step.end(replicas[leader])
		leader = step.name
		worksAlone(leader)
	}
}

// awaitRenewals waits until the one Lease has been written n more times.
func awaitRenewals(t *testing.T, kube kubernetes.Interface, n int) {
	t.Helper()
	versions := map[string]bool{}
	harness.Eventually(t, "the Lease is renewed", func() error {
		leases, err := kube.CoordinationV1().Leases(harness.ExampleNamespace).List(t.Context(), metav1.ListOptions{})
		if err != nil || len(leases.Items) != 1 {
			return errors.Join(err, errors.New("there is not exactly one"))
		}
		versions[leases.Items[0].ResourceVersion] = true
		if len(versions) <= n {
			return fmt.Errorf("it has had %d versions", len(versions))
		}
		return nil
	})
}
