package lease_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/lease"
)

var paused = flag.Bool("paused", false, "make the replica stop its own process in its first run")

// newSleeper returns a queue that stops its process in a run, and creates a ConfigMap as soon as it is woken.
func newSleeper(maps *informer.Informer[*corev1.ConfigMap]) (informer.Runner, lease.Config) {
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
	return q, lease.Config{
		Namespace: namespace, Name: "paused", LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
	}
}

func TestALeaderThatWakesAfterItsSuccessorHasStartedWritesNothing(t *testing.T) {
	t.Parallel()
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
