package reconq_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/internal/launch"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/lease"
)

// obeyNames is a controller that does with each ConfigMap as its name says.
func obeyNames(app *reconq.App) error {
	maps := informer.New[*corev1.ConfigMap](app.Client)
	var q *queue.Queue[types.NamespacedName]
	q = queue.New("maps", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		cm, err := maps.Get(key)
		if cm == nil {
			return err
		}
		app.Events.Eventf(cm, nil, corev1.EventTypeNormal, "Seen", "Look", "it was seen")
		switch order, _, _ := strings.Cut(key.Name, "-"); order {
		case "slow":
			time.Sleep(time.Minute)
			fallthrough
		case "fill":
			_, err = maps.Modify(ctx, cm, func(cm *corev1.ConfigMap) { cm.Data["password"] = "secret" })
		case "delete":
			err = maps.Delete(ctx, cm)
		case "fail":
			err = errors.Join(errBroken, errors.New("twice"))
		case "refuse":
			err = queue.Permanent(errBroken)
		case "later":
			q.AddAfter(key, time.Hour)
		case "task":
			_, _ = queue.Task(ctx, "backup", 1, func(context.Context) (int, error) { panic("the task ran") })
		case "wait":
			err = queue.Waiting("NotYet", "")
		case "poll":
			err = queue.RequeueAfter(0)
		}
		return err
	}))
	maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
	app.Add(q)
	app.Serve(returning(errors.New("a server ran")))
	return nil
}

func configMaps(names ...string) informertest.Option {
	var objects []runtime.Object
	for _, name := range names {
		cm := configMap("default", name)
		cm.Data = map[string]string{"user": "me"}
		objects = append(objects, cm)
	}
	return informertest.WithObjects(objects...)
}

func numbered(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("%s-%d", prefix, i))
	}
	return names
}

func shadow(ctx context.Context, cluster *informertest.Cluster, setup func(*reconq.App) error) (string, error) {
	var out strings.Builder
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(corev1.SchemeGroupVersion.WithKind("ConfigMap"), &numbers{})
	setup, opts := launch.Apply(electing, setup, []informer.ClientOption{informer.WithScheme(scheme)})
	err := reconq.RunShadow(ctx, &out, cluster.Config(), "test", setup, opts)
	return out.String(), err
}

func TestAShadowRunReportsByResourceAndFieldAndWritesNothing(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		before := version(t, cluster)
		got, err := shadow(t.Context(), cluster, obeyNames)
		want := `configmaps
  delete: default/delete
  patch data.password: default/fill-0, default/fill-1, default/fill-2, default/fill-3, default/fill-4 and 2 more
keys that failed
  maps default/fail: broken; twice
  maps default/refuse: broken
`
		if diff := cmp.Diff(want, got); diff != "" || !strings.Contains(fmt.Sprint(err), "found changes") {
			t.Errorf("got %v, and the report (-want +got):\n%s", err, diff)
		}
		if after := version(t, cluster); after != before {
			t.Errorf("the cluster's version went from %s to %s, with the writes %q", before, after, cluster.TakeWrites())
		}
	}, configMaps(append(numbered("fill", 6), "slow", "delete", "fail", "refuse", "poll", "later", "wait", "keep")...))
}

// version returns the version of the whole cluster, which any write raises.
func version(t *testing.T, cluster *informertest.Cluster) string {
	list, err := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().ConfigMaps("").List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return list.ResourceVersion
}

func TestAShadowRunCountsFailuresThatItCannotShow(t *testing.T) {
	for want, names := range map[string][]string{
		"  maps: 10 more\n": numbered("fail", 60),
		"  maps: 1 more\n":  append(numbered("slow", 12), "refuse"), // The queue forgets it after 10 minutes.
	} {
		inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
			got, err := shadow(t.Context(), cluster, obeyNames)
			if err == nil || !strings.HasSuffix(got, want) {
				t.Errorf("got %v and this report, which should end in %q:\n%s", err, want, got)
			}
		}, configMaps(names...))
	}
}

// feeding is a controller whose runner adds a new key at each interval.
func feeding(interval time.Duration, reconcile func(context.Context, time.Time) error) func(*reconq.App) error {
	return func(app *reconq.App) error {
		q := queue.New("times", queue.WithReconciler(reconcile))
		app.Add(q, informer.RunnerFunc(func(ctx context.Context) error {
			for {
				select {
				case now := <-time.After(interval):
					q.Add(now)
				case <-ctx.Done():
					return nil
				}
			}
		}))
		return nil
	}
}

func TestAShadowRunWaitsForKeysFromAnotherRunner(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		got, err := shadow(t.Context(), cluster, feeding(7*time.Second, func(context.Context, time.Time) error { return errBroken }))
		if err == nil || !strings.Contains(got, "broken") {
			t.Errorf("got %v and the report %q", err, got)
		}
	})
}

func TestAShadowRunFollowsAQueueInsideAnotherRunner(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		got, err := shadow(t.Context(), cluster, func(app *reconq.App) error {
			q := queue.New("inner", queue.WithReconciler(func(context.Context, string) error {
				time.Sleep(15 * time.Second)
				return errBroken
			}))
			q.Add("a")
			app.Add(informer.RunnerFunc(q.Run))
			return nil
		})
		if err == nil || !strings.Contains(got, "inner a: broken") {
			t.Errorf("got %v and the report %q", err, got)
		}
	})
}

func TestAShadowRunEndsAlthoughTimersKeepAQueueBusy(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		got, err := shadow(t.Context(), cluster, func(app *reconq.App) error {
			q := queue.New("polls", queue.WithReconciler(func(context.Context, int) error {
				time.Sleep(100 * time.Millisecond)
				return queue.RequeueAfter(30 * time.Second)
			}))
			for key := range 400 {
				q.Add(key)
			}
			app.Add(q)
			return nil
		})
		if err != nil || !strings.Contains(got, "Nothing would change") {
			t.Errorf("got %v and the report %q", err, got)
		}
	})
}

func TestAShadowRunThatIsCutShortIsNeverClean(t *testing.T) {
	overloaded := feeding(time.Second/2, func(context.Context, time.Time) error {
		time.Sleep(time.Second)
		return nil
	})
	for patience, want := range map[time.Duration]string{time.Minute: "interrupted", time.Hour: "could not try"} {
		inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			got, err := shadow(ctx, cluster, overloaded)
			if !strings.HasPrefix(got, "not tried\n  keys of times: ") || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v and the report %q, want %q and the keys that were left", err, got, want)
			}
		})
	}
}

// numbers is a Go type into which a ConfigMap with data cannot be decoded.
type numbers struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Data              map[string]int `json:"data"`
}

func (n *numbers) DeepCopyObject() runtime.Object {
	return &numbers{n.TypeMeta, *n.DeepCopy(), maps.Clone(n.Data)}
}

func TestAShadowRunSaysWhatItDidNotTry(t *testing.T) {
	succeed := func(context.Context, string) error { return nil }
	for want, setup := range map[string]func(*reconq.App) error{
		"objects of configmaps: 1 that cannot be read, which the log names": func(app *reconq.App) error {
			informer.New[*numbers](app.Client)
			return nil
		},
		"keys of timed: tomorrow": func(app *reconq.App) error {
			q := queue.New("timed", queue.WithReconciler(succeed))
			q.Add("today")
			q.AddAfter("today", time.Hour)
			q.AddAfter("tomorrow", 24*time.Hour)
			app.AddEverywhere(q)
			return nil
		},
	} {
		inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
			got, err := shadow(t.Context(), cluster, setup)
			if got != "not tried\n  "+want+"\n" || !strings.Contains(fmt.Sprint(err), "could not try") {
				t.Errorf("got %v and the report %q, want %q", err, got, want)
			}
		}, configMaps("a"))
	}
}

func TestAShadowRunEndsAlthoughAReconcileWaitsForItsOwnWrite(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		began := time.Now()
		got, err := shadow(t.Context(), cluster, func(app *reconq.App) error {
			maps := informer.New[*corev1.ConfigMap](app.Client)
			q := queue.New("maps", queue.WithReconciler(func(ctx context.Context, name string) error {
				if _, err := maps.Create(ctx, configMap("default", name)); err != nil {
					return err
				}
				return wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
					cm, err := maps.Get(types.NamespacedName{Namespace: "default", Name: name})
					return cm != nil, err
				})
			}))
			q.Add("a")
			q.Add("b")
			app.Add(q)
			return nil
		})
		want := "configmaps\n  create: default/a\nnot tried\n  keys of maps: a, b\n"
		if took := time.Since(began); got != want || !strings.Contains(fmt.Sprint(err), "could not try") || took.Truncate(time.Minute) != 5*time.Minute {
			t.Errorf("after %v, got %v and the report %q", took, err, got)
		}
	})
}

func TestARunOrALeaderInsideAShadowChangesNothing(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		before := version(t, cluster)
		got, _ := shadow(t.Context(), cluster, func(app *reconq.App) error {
			leader, err := lease.NewLeader(cluster.Config(), lease.Config{Namespace: "default", Name: "inner"}, informer.RunnerFunc(func(ctx context.Context) error {
				return reconq.Run(ctx, cluster.Config(), "inner", obeyNames)
			}))
			app.Add(leader)
			return err
		})
		if got != "configmaps\n  delete: default/delete\n" || version(t, cluster) != before {
			t.Errorf("got the report %q and the writes %q", got, cluster.TakeWrites())
		}
	}, configMaps("delete"))
}

func TestShadowsExitCodeSaysWhetherItFoundAnything(t *testing.T) {
	for name, c := range map[string]struct {
		code int
		want string
	}{
		"keep": {0, "Nothing would change, and no key failed. Reconciles: 1\n"},
		"fill": {3, "patch data.password: default/fill\n"},
		"task": {3, "not tried\n  the task backup of maps: default/task\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := kubeconfig(t, serve(t, informertest.NewCluster(t, configMaps(name))), "default")
			expectExit(t, command(t, "obedient", "-shadow", "-kubeconfig", config), c.code, c.want)
		})
	}
}
