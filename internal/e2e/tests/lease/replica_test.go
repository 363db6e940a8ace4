package lease_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/lease"
)

const namespace = "default"

var replicaOf = flag.String("replica-of", "", "run as a replica, against the server of this `kubeconfig`")

// The tests share one server. Each has a Lease of its own, and only one stores ConfigMaps.
var server *harness.Server

func TestMain(m *testing.M) {
	flag.Parse()
	if *replicaOf != "" {
		if err := runReplica(*replicaOf); err != nil {
			log.Fatal(err)
		}
		return
	}
	var stop func()
	server, stop = harness.Share(harness.Listing)
	defer stop()
	m.Run()
}

// runReplica runs one queue under leader election, until it is told to stop.
func runReplica(kubeconfig string) error {
	cfg, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	client, err := informer.NewClient(cfg)
	if err != nil {
		return err
	}
	newController := newMarker
	if *paused {
		newController = newSleeper
	}
	q, election := newController(informer.NewFiltered(client, informer.Filter[*corev1.ConfigMap]{Namespace: namespace}))
	leader, err := lease.NewLeader(cfg, election, q)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	return client.Run(ctx, leader)
}

// newMarker returns a queue that marks each ConfigMap as done, and the default election timings.
// One more key runs until it is cancelled, so that a leader is never idle.
func newMarker(maps *informer.Informer[*corev1.ConfigMap]) (informer.Runner, lease.Config) {
	var endless types.NamespacedName
	q := queue.New("marker", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		fmt.Println("reconcile", +1, time.Now().UnixNano())
		defer func() { fmt.Println("reconcile", -1, time.Now().UnixNano()) }()
		if key == endless {
			<-ctx.Done()
			return ctx.Err()
		}
		cm, err := maps.Get(key)
		if cm == nil {
			return err
		}
		_, err = maps.Modify(ctx, cm, func(cm *corev1.ConfigMap) { cm.Data = map[string]string{"done": "true"} })
		return err
	}), queue.WithWorkers(5), queue.WithGracePeriod(3*time.Second))
	q.AddWithPriority(endless, queue.High)
	maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
	return q, lease.Config{Namespace: namespace, Name: "marker"}
}

// A replica is this test's binary in a process of its own, behind its own proxy.
type replica struct {
	*harness.Process
	network *harness.Proxy
	killed  time.Time
}

func startReplica(t *testing.T) *replica {
	t.Helper()
	proxy, err := harness.NewProxy(server.Config())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(proxy.Close)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return &replica{Process: harness.Run(t, self, "-replica-of", harness.Kubeconfig(t, proxy.Config())), network: proxy}
}

// A span is a time in which one replica had at least one reconcile running.
type span struct {
	replica  *replica
	from, to time.Time // to is zero while it lasts
}

func (r *replica) spans() (spans []span) {
	running := 0
	for line := range strings.Lines(r.Log()) {
		var change int
		var nanos int64
		if _, err := fmt.Sscanf(line, "reconcile %d %d\n", &change, &nanos); err != nil {
			continue
		}
		if running == 0 {
			spans = append(spans, span{replica: r, from: time.Unix(0, nanos)})
		}
		if running += change; running == 0 {
			spans[len(spans)-1].to = time.Unix(0, nanos)
		}
	}
	if running > 0 {
		spans[len(spans)-1].to = r.killed
	}
	return spans
}
