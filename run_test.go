package reconq_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/internal/launch"
)

var errBroken = errors.New("broken")

// inCluster runs test on virtual time.
func inCluster(t *testing.T, test func(*testing.T, *informertest.Cluster), opts ...informertest.Option) {
	synctest.Test(t, func(t *testing.T) { test(t, informertest.NewCluster(t, opts...)) })
}

// electing are the settings of -leader-elect.
var electing = launch.Settings{LeaderElect: true, LeaseNamespace: "default"}

// runWith runs a program named "test" as if Main had been given flags.
func runWith(ctx context.Context, flags launch.Settings, cfg *rest.Config, setup func(*reconq.App) error) error {
	setup, opts := launch.Apply(flags, setup, nil)
	return reconq.Run(ctx, cfg, "test", setup, opts...)
}

// start runs a program until it can do no more. stop returns its error.
func start(ctx context.Context, flags launch.Settings, cfg *rest.Config, setup func(*reconq.App) error) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() { ended <- runWith(ctx, flags, cfg, setup) }()
	synctest.Wait()
	return func() error {
		cancel()
		return <-ended
	}
}

// A logbook keeps the errors that are logged.
type logbook struct {
	mu    sync.Mutex
	lines []string
}

func (l *logbook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if line[0] == 'E' {
		l.lines = append(l.lines, string(line))
	}
	return len(line), nil
}

func (l *logbook) in(ctx context.Context) context.Context {
	return klog.NewContext(ctx, textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(l))))
}

func (l *logbook) errors() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}

func returning(err error) informer.RunnerFunc { return func(context.Context) error { return err } }

func configMap(namespace, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// A diary notes when runners start and stop.
type diary chan string

func (d diary) runner(name string, stopTakes time.Duration) informer.RunnerFunc {
	return func(ctx context.Context) error {
		d <- name + " starts"
		<-ctx.Done()
		time.Sleep(stopTakes)
		d <- name + " stops"
		return ctx.Err()
	}
}

func (d diary) expect(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	var got []string
	for len(d) > 0 {
		got = append(got, <-d)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// slowed returns cfg with a delay before each request.
func slowed(cfg *rest.Config, delay time.Duration) *rest.Config {
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			select {
			case <-time.After(delay):
				return next.RoundTrip(r)
			case <-r.Context().Done():
				return nil, r.Context().Err()
			}
		})
	})
	return cfg
}

func TestServersRunFromBeforeTheCachesUntilAfterTheWorkers(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		d := make(diary, 10)
		stop := start(t.Context(), launch.Settings{}, slowed(cluster.Config(), time.Second), func(app *reconq.App) error {
			informer.New[*corev1.ConfigMap](app.Client)
			app.Add(d.runner("worker", time.Second))
			app.Serve(d.runner("server", 0))
			return nil
		})
		d.expect(t, "server starts")
		time.Sleep(10 * time.Second)
		d.expect(t, "worker starts")
		if err := stop(); err != nil {
			t.Error(err)
		}
		d.expect(t, "worker stops", "server stops")
	})
}

func TestEveryReplicaServesAndOnlyTheLeaderWorks(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		workers, servers := make(diary, 10), make(diary, 10)
		replica := func(name string) func() error {
			return start(t.Context(), electing, cluster.Config(), func(app *reconq.App) error {
				app.Lease.Name += ".node-1"
				app.Add(workers.runner(name, 0))
				app.Serve(servers.runner(name, 0))
				return nil
			})
		}
		stopA, stopB := replica("a"), replica("b")
		time.Sleep(time.Minute)
		servers.expect(t, "a starts", "b starts")
		workers.expect(t, "a starts")
		errA := stopA()
		time.Sleep(5 * time.Second)
		workers.expect(t, "a stops", "b starts")
		_, err := kubernetes.NewForConfigOrDie(cluster.Config()).CoordinationV1().Leases("default").Get(t.Context(), "test.node-1", metav1.GetOptions{})
		if err := errors.Join(errA, err, stopB()); err != nil {
			t.Error(err)
		}
	})
}

func TestAddEverywhereRunsOnAStandbyOnceItsCachesHaveSynced(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		d := make(diary, 10)
		stopLeader := start(t.Context(), electing, cluster.Config(), func(*reconq.App) error { return nil })
		stopStandby := start(t.Context(), electing, slowed(cluster.Config(), time.Second), func(app *reconq.App) error {
			informer.New[*corev1.ConfigMap](app.Client)
			app.Add(d.runner("worker", 0))
			app.AddEverywhere(d.runner("publisher", 0))
			return nil
		})
		d.expect(t)
		time.Sleep(time.Minute)
		d.expect(t, "publisher starts")
		if err := errors.Join(stopStandby(), stopLeader()); err != nil {
			t.Error(err)
		}
		d.expect(t, "publisher stops")
	})
}

func TestTwoDeploymentsCannotShareALeaseUnnoticed(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		serving := func(namespaces ...string) launch.Settings {
			flags := electing
			flags.Namespaces = namespaces
			return flags
		}
		idle, quiet, log := func(*reconq.App) error { return nil }, new(logbook), new(logbook)
		stopFirst := start(quiet.in(t.Context()), serving("a", "c"), cluster.Config(), idle)
		stopReplica := start(quiet.in(t.Context()), serving("c", "a", "a"), cluster.Config(), idle)
		apart := serving("b")
		apart.LeaseName = "second"
		stopApart := start(quiet.in(t.Context()), apart, cluster.Config(), idle)

		began := time.Now()
		time.AfterFunc(time.Second, func() {
			if got := log.errors(); len(got) != 1 || !strings.Contains(got[0], "-leader-elect-id") {
				t.Errorf("after a second the log has %q", got)
			}
		})
		err := runWith(log.in(t.Context()), serving("b"), cluster.Config(), idle)
		if took := time.Since(began); !strings.Contains(fmt.Sprint(err), `"namespaces a,c"`) || took.Truncate(time.Minute) != 15*time.Minute {
			t.Errorf("the second deployment ended after %v with %v", took, err)
		}
		if err := errors.Join(stopReplica(), stopFirst(), stopApart()); err != nil || len(quiet.errors()) > 0 || len(log.errors()) != 1 {
			t.Errorf("got %v, the others' log %q and the second's %q", err, quiet.errors(), log.errors())
		}
	})
}

func TestARunnersResultDecidesTheProgramsOwn(t *testing.T) {
	for _, c := range []struct{ returned, want error }{
		{reconq.ErrDone, nil},
		{fmt.Errorf("all applied: %w", reconq.ErrDone), nil},
		{errBroken, errBroken},
		{errors.Join(reconq.ErrDone, errBroken), errBroken},
	} {
		for name, add := range map[string]func(*reconq.App, ...informer.Runner){"Add": (*reconq.App).Add, "AddEverywhere": (*reconq.App).AddEverywhere, "Serve": (*reconq.App).Serve} {
			inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
				for _, flags := range []launch.Settings{{}, electing} {
					err := runWith(t.Context(), flags, cluster.Config(), func(app *reconq.App) error {
						d := make(diary, 10)
						app.Add(d.runner("worker", 0), returning(nil))
						app.Serve(d.runner("server", 0), returning(nil))
						add(app, returning(c.returned))
						return nil
					})
					if !errors.Is(err, c.want) {
						t.Errorf("a runner of %s returned %q, and Run %v; want %v", name, c.returned, err, c.want)
					}
				}
			})
		}
	}
}

func TestErrDoneDoesNotHideAnotherRunnersFailureToStop(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		err := reconq.Run(t.Context(), cluster.Config(), "test", func(app *reconq.App) error {
			app.Add(returning(reconq.ErrDone))
			app.Serve(informer.RunnerFunc(func(ctx context.Context) error {
				<-ctx.Done()
				return errBroken
			}))
			return nil
		})
		if !errors.Is(err, errBroken) {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheNameIsTheFieldManager(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		cfg := cluster.Config()
		cfg.UserAgent = "other"
		err := reconq.Run(t.Context(), cfg, "sites", func(app *reconq.App) error {
			cm := configMap("default", "a")
			cm.Data = map[string]string{"k": "v"}
			_, err := informer.NewWriter[*corev1.ConfigMap](app.Client).Create(t.Context(), cm)
			return errors.Join(err, reconq.ErrDone)
		})
		cm, getErr := kubernetes.NewForConfigOrDie(cfg).CoreV1().ConfigMaps("default").Get(t.Context(), "a", metav1.GetOptions{})
		if err := errors.Join(err, getErr); err != nil {
			t.Fatal(err)
		}
		if got := cm.ManagedFields[0].Manager; got != "sites" || cfg.UserAgent != "other" {
			t.Errorf("the manager is %q, and the caller's user agent %q", got, cfg.UserAgent)
		}
	})
}

func TestARunInsideARunnerHoldsNoElection(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		d := make(diary, 10)
		stop := start(t.Context(), electing, cluster.Config(), func(app *reconq.App) error {
			app.Add(informer.RunnerFunc(func(ctx context.Context) error {
				return reconq.Run(ctx, cluster.Config(), "test", func(app *reconq.App) error {
					app.Add(d.runner("inner", 0))
					return nil
				})
			}))
			return nil
		})
		d.expect(t, "inner starts")
		if err := stop(); err != nil {
			t.Error(err)
		}
	})
}

func TestBadArgumentsAreNamed(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		ctx, cfg, setup := t.Context(), cluster.Config(), func(*reconq.App) error { return errBroken }
		for want, err := range map[string]error{
			"rest.Config is nil":    reconq.Run(ctx, nil, "a", setup),
			"setup function is nil": reconq.Run(ctx, cfg, "a", nil),
			`the name ""`:           reconq.Run(ctx, cfg, "", setup),
			`the name "a/v1"`:       reconq.Run(ctx, cfg, "a/v1", setup),
			"no more than 63":       reconq.Run(ctx, cfg, strings.Repeat("a", 64), setup),
			"WithScheme":            reconq.Run(ctx, cfg, "a", setup, informer.WithScheme(nil)),
			"broken":                reconq.Run(ctx, cfg, "a", setup),
		} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func TestARunnerThatCouldNeverRunIsRefused(t *testing.T) {
	panicOf := func(f func()) (text string) {
		defer func() { text = fmt.Sprint(recover()) }()
		f()
		return ""
	}
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		var kept *reconq.App
		stop := start(t.Context(), launch.Settings{}, cluster.Config(), func(app *reconq.App) error {
			kept = app
			if got := panicOf(func() { app.Serve(returning(nil), nil) }); !strings.Contains(got, "Serve: runner 1 is nil") {
				t.Errorf("a nil runner gives %s", got)
			}
			return nil
		})
		if got := panicOf(func() { kept.Add(returning(nil)) }); !strings.Contains(got, "after setup had returned") {
			t.Errorf("a late Add gives %s", got)
		}
		if err := stop(); err != nil {
			t.Error(err)
		}
	})
}

func TestSetupChoosesWhoMaySeeThePage(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		var app *reconq.App
		stop := start(t.Context(), launch.Settings{}, cluster.Config(), func(a *reconq.App) error {
			app, a.AllowPage = a, func(r *http.Request) bool { return r.RemoteAddr == "192.0.2.1:1" }
			return nil
		})
		for peer, want := range map[string]int{"192.0.2.1:1": http.StatusOK, "127.0.0.1:1": http.StatusForbidden} {
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/debug/queues", nil)
			r.RemoteAddr = peer
			if reconq.MonitorOf(app).ServeHTTP(w, r); w.Code != want {
				t.Errorf("%s is answered with %d, want %d", peer, w.Code, want)
			}
		}
		if err := stop(); err != nil {
			t.Error(err)
		}
	})
}
