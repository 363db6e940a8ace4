//go:build soak

package soak

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/reconq/reconq/internal/e2e/harness"
)

const (
	watchLag   = 2 * time.Second // longer than a stopped leader's successor takes to win
	maxParents = 100             // alive at once

	// A standby keeps a key, with its causes, for each parent that was deleted this recently. That
	// is its 10 minutes, the minute between its sweeps, and the lag of its watch.
	deleteMemory = 11*time.Minute + 2*watchLag
	heapPerKey   = 512
)

// An ousting ends a leader's term. The replica stands again after heal.
type ousting struct {
	name   string
	strike func(*replica) (heal func())
}

var oustings = []ousting{
	{"stopped", func(r *replica) func() { r.stop(); return r.start }},
	{"killed", func(r *replica) func() { r.kill(); return r.start }},
	{"isolated", func(r *replica) func() { return r.proxy.Partition() }},
}

// Requests do not fail here: a create whose answer is lost may land, and then be repeated
// by a leader whose watch is late, with no handover to blame.
func TestHandoversMakeNoDuplicateAndAStandbyDoesNotGrow(t *testing.T) {
	t.Parallel()
	server, random := startServer(t), rand.New(rand.NewPCG(*seed, 2))
	f := newFamilies(t, kubernetes.NewForConfigOrDie(server.Config()))
	binary, err := os.Executable()
	f.ok(err)
	spawner := func(name, lease string) *replica {
		r := newReplica(t, name, server.Config(), binary, spawnerCommand, "-lease", lease)
		r.proxy.DelayWatches(watchLag)
		return r
	}
	leader := spawner("first spawner", "contested")
	harness.Eventually(t, "the first spawner leads", leader.leads)
	successor, standby := spawner("second spawner", "contested"), spawner("standby", takenLease)

	handovers := map[string]int{}
	handOver := func(o ousting) {
		f.churnFor(2*watchLag + time.Duration(random.Int64N(int64(watchLag))))
		if leader.leads() != nil { // It was too slow to renew.
			leader, successor = successor, leader
		}
		heal := o.strike(leader)
		harness.Eventually(t, "the "+successor.name+" leads", func() error {
			f.churn()
			return successor.leads()
		})
		heal()
		leader, successor = successor, leader
		handovers[o.name]++
	}

	end := time.Now().Add(*duration)
	handOver(oustings[0]) // fills pools and lazy tables
	before, deletesBefore := f.restAndMeasure(standby), f.recentDeletes()
	for time.Now().Before(end) {
		for _, i := range random.Perm(len(oustings)) {
			handOver(oustings[i])
		}
		t.Logf("after %d deletes, the standby holds %v keys in %d KiB", len(f.deletes), standby.scrape().sum("reconq_queue_keys"), standby.footprint().heap>>10)
	}
	after := f.restAndMeasure(standby)

	recent := f.recentDeletes()
	t.Logf("%d parents came and went, %d of them in the last %v; handovers: %v", f.made, recent, deleteMemory, handovers)
	keys := int(standby.scrape().sum("reconq_queue_keys"))
	if keys > recent {
		t.Errorf("the standby holds %d keys, want at most those of the %d recent deletes", keys, recent)
	}
	before.heap += (keys - deletesBefore) * heapPerKey
	after.checkAgainst(t, before, "standby, beyond its allowance for deletes,")
	for _, r := range []*replica{standby, successor, leader} {
		r.stop()
	}
}

// takenLease is held for longer than any soak, so a replica that wants it never leads.
const takenLease = "taken"

// A families is a user who makes parents, and deletes each once it has a child.
type families struct {
	t       *testing.T
	maps    coreclient.ConfigMapInterface
	made    int
	deletes []time.Time // of parents
}

func newFamilies(t *testing.T, admin kubernetes.Interface) *families {
	f := &families{t: t, maps: admin.CoreV1().ConfigMaps(familyNamespace)}
	_, err := admin.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: familyNamespace}}, metav1.CreateOptions{})
	f.ok(err)
	_, err = admin.CoordinationV1().Leases(familyNamespace).Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: takenLease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("the test"), LeaseDurationSeconds: new(int32(1e8))},
	}, metav1.CreateOptions{})
	f.ok(err)
	return f
}

func (f *families) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *families) churnFor(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		f.churn()
	}
}

// churn deletes the families that are complete, and starts a few more.
func (f *families) churn() {
	for range min(5, maxParents-f.retire()) {
		f.made++
		name := fmt.Sprint("parent-", f.made)
		parent := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{familyLabel: name}}}
		_, err := f.maps.Create(f.t.Context(), parent, metav1.CreateOptions{})
		f.ok(err)
	}
}

// retire deletes each parent that has a child, and then that child, and returns how many
// parents are left. So a duplicate shows either beside the first child, or with no parent.
func (f *families) retire() (childless int) {
	list, err := f.maps.List(f.t.Context(), metav1.ListOptions{LabelSelector: familyLabel})
	f.ok(err)
	members := map[string][]string{} // in the order of their names, so a parent is first
	for _, cm := range list.Items {
		parent := cm.Labels[familyLabel]
		members[parent] = append(members[parent], cm.Name)
	}
	for parent, names := range members {
		if len(names) > 2 || names[0] != parent {
			f.t.Fatalf("%s was given a second child: its family is now %q", parent, names)
		}
		if len(names) == 1 {
			childless++
			continue
		}
		for _, name := range names {
			f.ok(f.maps.Delete(f.t.Context(), name, metav1.DeleteOptions{}))
		}
		f.deletes = append(f.deletes, time.Now())
	}
	return childless
}

func (f *families) recentDeletes() (n int) {
	for _, at := range f.deletes {
		if time.Since(at) <= deleteMemory {
			n++
		}
	}
	return n
}

// restAndMeasure returns a standby's footprint once every family has come and gone.
func (f *families) restAndMeasure(standby *replica) footprint {
	harness.Eventually(f.t, "every parent has had a child, and the standby's cache is empty", func() error {
		childless, cached := f.retire(), standby.scrape().sum("reconq_informer_objects")
		if childless > 0 || cached > 0 {
			return fmt.Errorf("%d parents have none, and it holds %v objects", childless, cached)
		}
		return nil
	})
	f.t.Logf("after %d deletes, the standby holds %v keys", len(f.deletes), standby.scrape().sum("reconq_queue_keys"))
	return standby.footprint()
}
