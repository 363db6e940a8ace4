package lease_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/lease"
)

// The default timings, and what follows from them.
const (
	leaseDuration = 15 * time.Second
	holdsFor      = 12 * time.Second // after the last good renewal was sent
	retryPeriod   = 2 * time.Second
	slowestLook   = retryPeriod * 22 / 10
	silence       = 2 * leaseDuration // after a setback
)

// An election is one Lease on an in-process server.
type election struct {
	t      *testing.T
	server *rest.Config
	leases coordinationclient.LeaseInterface
	config lease.Config
}

// elect runs test on a fake clock.
func elect(t *testing.T, test func(*testing.T, *election)) {
	synctest.Test(t, func(t *testing.T) {
		server := informertest.NewCluster(t).Config()
		test(t, &election{
			t:      t,
			server: server,
			leases: coordinationclient.NewForConfigOrDie(server).Leases("default"),
			config: lease.Config{Namespace: "default", Name: "signer"},
		})
	})
}

func (e *election) lease() *coordinationv1.Lease {
	e.t.Helper()
	l, err := e.leases.Get(e.t.Context(), e.config.Name, metav1.GetOptions{})
	if err != nil {
		e.t.Fatal(err)
	}
	return l
}

func (e *election) wantHolder(want string) {
	e.t.Helper()
	if got := *e.lease().Spec.HolderIdentity; got != want {
		e.t.Fatalf("the Lease's holder is %q, want %q", got, want)
	}
}

// usurp gives the Lease to holder behind the leader's back.
func (e *election) usurp(holder string) {
	e.t.Helper()
	l := e.lease()
	l.Spec.HolderIdentity = &holder
	if _, err := e.leases.Update(e.t.Context(), l, metav1.UpdateOptions{}); err != nil {
		e.t.Fatal(err)
	}
}

func (e *election) deleteLease() {
	e.t.Helper()
	err := e.leases.Delete(e.t.Context(), e.config.Name, metav1.DeleteOptions{})
	if err != nil {
		e.t.Fatal(err)
	}
}

// A fault stands between a replica and the server.
type fault func(req *http.Request, server http.RoundTripper) (*http.Response, error)

func blackHole(req *http.Request, _ http.RoundTripper) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

// answerAfter lets a request land at once, and delays its reply.
func answerAfter(d time.Duration) fault {
	return func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
		resp, err := server.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		select {
		case <-time.After(d):
			return resp, nil
		case <-req.Context().Done():
			_ = resp.Body.Close()
			return nil, req.Context().Err()
		}
	}
}

// refuse answers with a status code, and the server never sees the request.
func refuse(code int) fault {
	return func(*http.Request, http.RoundTripper) (*http.Response, error) {
		return &http.Response{StatusCode: code, Body: http.NoBody}, nil
	}
}

// onWrites spares reads the fault.
func onWrites(f fault) fault {
	return func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
		if req.Method == http.MethodGet {
			return server.RoundTrip(req)
		}
		return f(req, server)
	}
}

type replica struct {
	*lease.Leader
	t      *testing.T
	stop   context.CancelFunc
	done   chan error
	fault  atomic.Pointer[fault]
	server http.RoundTripper
}

func (r *replica) suffer(f fault) { r.fault.Store(&f) }
func (r *replica) heal()          { r.fault.Store(nil) }

func (r *replica) RoundTrip(req *http.Request) (*http.Response, error) {
	if f := r.fault.Load(); f != nil {
		return (*f)(req, r.server)
	}
	return r.server.RoundTrip(req)
}

// start runs a replica until the test ends, and lets it try for the Lease once.
func (e *election) start(identity string, runners ...lease.Runner) *replica {
	e.t.Helper()
	r := e.newReplica(identity, runners...)
	r.start(e.t.Context())
	return r
}

// newReplica returns a replica that has not started.
func (e *election) newReplica(identity string, runners ...lease.Runner) *replica {
	e.t.Helper()
	r := &replica{t: e.t, done: make(chan error, 1)}
	cfg := rest.CopyConfig(e.server)
	cfg.Wrap(func(server http.RoundTripper) http.RoundTripper {
		r.server = server
		return r
	})
	c := e.config
	c.Identity = identity
	var err error
	if r.Leader, err = lease.NewLeader(cfg, c, runners...); err != nil {
		e.t.Fatal(err)
	}
	return r
}

// start runs the replica with its log discarded, and lets it try for the Lease once.
func (r *replica) start(ctx context.Context) {
	r.startLogging(ctx, klog.Logger{})
}

func (r *replica) startLogging(ctx context.Context, log klog.Logger) {
	ctx, stop := context.WithCancel(klog.NewContext(ctx, log))
	r.stop = stop
	go func() {
		r.done <- r.Run(ctx)
		close(r.done)
	}()
	r.t.Cleanup(func() { <-r.done })
	synctest.Wait()
}

// awaitStop fails the test unless Run returns nil.
func (r *replica) awaitStop() {
	r.t.Helper()
	err := await(r.t, r.done)
	if err != nil {
		r.t.Fatalf("Run = %v, want nil", err)
	}
}

// A job is a queue with one key, whose reconcile lasts until it is cancelled or
// told to finish.
type job struct {
	*queue.Queue[string]
	started   chan time.Time
	cancelled chan time.Time
	finish    chan struct{}
}

func newJob(opts ...queue.Option) *job {
	j := &job{started: make(chan time.Time, 10), cancelled: make(chan time.Time, 10), finish: make(chan struct{})}
	j.Queue = queue.New("job", queue.WithReconciler(func(ctx context.Context, _ string) error {
		j.started <- time.Now()
		select {
		case <-j.finish:
			return nil
		case <-ctx.Done():
			j.cancelled <- time.Now()
			return ctx.Err()
		}
	}), opts...)
	j.Add("key")
	return j
}

// await returns the next value, and fails if an hour brings none.
func await[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(time.Hour):
		t.Fatal("nothing happened for an hour")
	}
	return v
}

func sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
