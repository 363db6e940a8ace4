package lease_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/lease"
)

var paused = flag.Bool("paused", false, "make the replica stop its own process in its first run")

// runPausedReplica stops its process in a run, and creates a ConfigMap as soon as it is woken.
func runPausedReplica(kubeconfig string) error {
	cfg, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	client, err := informer.NewClient(cfg)
	if err != nil {
		return err
	}
	maps := informer.NewFiltered(client, informer.Filter[*corev1.ConfigMap]{Namespace: namespace})
	q := queue.New("sleeper", queue.WithReconciler(func(ctx context.Context, name string) error {
		fmt.Println("pausing")
		began := time.Now()
		if err := syscall.Kill(os.Getpid(), syscall.SIGSTOP); err != nil {
			return err
		}
		for time.Since(began) < leaseDuration/2 { // The signal may take a moment. A sleep would let the timers wake first.
			runtime.Gosched()
		}
		_, err := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
		fmt.Println("refused:", err != nil)
		return err
	}))
	q.Add("late")
	leader, err := lease.NewLeader(cfg, lease.Config{
		Namespace: namespace, Name: "paused", LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
	}, q)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	return client.Run(ctx, leader)
}

func TestALeaderThatWakesAfterItsSuccessorHasStartedWritesNothing(t *testing.T) {
	server := harness.Start(t, harness.Listing)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	old := harness.Run(t, self, "-paused", "-replica-of", harness.Kubeconfig(t, server.Config()))
	old.WaitForLog("pausing")
	await(t, "the standby leads", startCandidate(t, server.Config(), namespace, "paused").started)

	old.Signal(syscall.SIGCONT)
	old.WaitForLog("refused: true")
	old.Stop()
	_, err = coreclient.NewForConfigOrDie(server.Config()).ConfigMaps(namespace).Get(t.Context(), "late", metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		t.Errorf("reading what the old leader tried to create: %v, want NotFound", err)
	}
}
