package informer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestEveryInformerListsAgainAfterEtcdIsRestored(t *testing.T) {
	t.Parallel()
	harness.EachMode(t, func(t *testing.T, s *harness.Server) {
		type controller struct {
			*rig
			act     func(controller)
			maps    *informer.Informer[*corev1.ConfigMap]
			secrets *informer.Informer[*corev1.Secret]
		}
		controllers := []controller{
			{act: func(controller) {}},
			{act: func(c controller) {
				_, _ = c.maps.Modify(c.ctx, must(c.maps.Get(c.key("kept")))(t), func(m *corev1.ConfigMap) { m.Labels = map[string]string{"k": "x"} })
			}},
			{act: func(c controller) {
				_, _ = c.maps.Apply(c.ctx, applycorev1.ConfigMap("kept", c.namespace).WithLabels(map[string]string{"k": "x"}), "me")
			}},
		}
		for i := range controllers {
			c := &controllers[i]
			c.rig = newRig(t, s)
			c.put(c.configMap("kept"))
		}
		restore := s.Backup(t)
		for i := range controllers {
			c := &controllers[i]
			for n := range 100 { // The restored server must not catch up by its own writes.
				controllers[0].edit("kept", fmt.Sprint(i, n))
			}
			c.edit("kept", "lost")
			c.put(c.configMap("ghost"))
			must(c.kube.CoreV1().Secrets(c.namespace).Create(c.ctx, &corev1.Secret{ObjectMeta: c.meta("ghost")}, metav1.CreateOptions{}))(t)
			c.maps, c.secrets = watch[*corev1.ConfigMap](c.rig), watch[*corev1.Secret](c.rig)
			c.start()
		}
		time.Sleep(3 * time.Second) // A watch that ends young might be followed by a list in any case.

		restore()
		for _, c := range controllers {
			c.await("the caches equal the backup", func() bool {
				c.act(c)
				maps := must(c.maps.List("", nil))(t)
				return len(maps) == 1 && maps[0].Data["k"] == "v" && len(must(c.secrets.List("", nil))(t)) == 0 && c.maps.Err() == nil
			})
		}
	})
}

// readFromEtcd returns how many Pods the server's lists have read from etcd.
func (r *rig) readFromEtcd() (count int) {
	metrics := must(r.kube.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(r.ctx))(r.t)
	for line := range strings.Lines(string(metrics)) {
		if strings.HasPrefix(line, "apiserver_storage_list_fetched_objects_total") && strings.Contains(line, `resource="pods"`) {
			count += must(strconv.Atoi(strings.Fields(line)[1]))(r.t)
		}
	}
	return count
}

func TestListsAreAnsweredByTheWatchCache(t *testing.T) {
	t.Parallel()
	const count = 2000
	type server struct {
		flags     []string
		firstList int
	}
	versions := map[string]server{}
	switch {
	case harness.AtLeast(t, 33):
		versions["as 1.33"] = server{[]string{"feature-gates=WatchList=false,ListFromCacheSnapshot=false"}, 0}
		versions["before 1.31"] = server{[]string{"emulated-version=1.31", "feature-gates=WatchList=false,ConsistentListFromCache=false"}, count}
	case harness.AtLeast(t, 31):
		versions["as 1.33"] = server{[]string{"feature-gates=WatchList=false"}, 0}
	default:
		versions["before 1.31"] = server{nil, count}
	}
	for name, c := range versions {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, harness.Start(t, harness.Streaming, c.flags...))
			var creates errgroup.Group
			creates.SetLimit(8)
			for n := range count {
				creates.Go(func() error {
					_, err := r.kube.CoreV1().Pods(r.namespace).Create(r.ctx, r.pod(fmt.Sprint("p", n), ""), metav1.CreateOptions{})
					return err
				})
			}
			check(t, creates.Wait())
			before := r.readFromEtcd()
			pods := informer.New[*corev1.Pod](r.client)
			r.start()
			equal(t, "read by the first list", r.readFromEtcd()-before, c.firstList)

			// A watch is resumed, and then another expires.
			var watches, lists atomic.Int32
			r.proxy.Fail(func(req *http.Request) int {
				query := req.URL.Query()
				switch {
				case query.Has("sendInitialEvents") || query.Has("fieldSelector"):
				case !harness.IsWatch(req):
					lists.Add(1)
				case watches.Add(1) == 2:
					return http.StatusGone
				}
				return 0
			})
			for _, want := range []int32{1, 3} {
				r.proxy.CutWatches()
				r.await("it watches again", func() bool { return watches.Load() == want })
				name := must(r.kube.CoreV1().Pods(r.namespace).Create(r.ctx, r.pod(fmt.Sprint("later", want), ""), metav1.CreateOptions{}))(t).Name
				r.await("the watch works", func() bool { return must(pods.Get(r.key(name)))(t) != nil })
			}
			equal(t, "relists", lists.Load(), 1)
			equal(t, "read by all lists", r.readFromEtcd()-before, c.firstList)
		})
	}
}

func TestAListThatTimesOutIsPagedAndSurvivesBusyPages(t *testing.T) {
	const count = 1100
	r := anyMode(t)
	for n := range count {
		r.put(r.configMap(fmt.Sprint("m", n)))
	}
	var pages atomic.Int32
	r.proxy.Fail(func(req *http.Request) int {
		switch {
		case harness.IsWatch(req) || !strings.HasSuffix(req.URL.Path, "/configmaps"):
		case !req.URL.Query().Has("limit"):
			return http.StatusGatewayTimeout
		case pages.Add(1)%2 == 0:
			return http.StatusTooManyRequests
		}
		return 0
	})
	maps := watch[*corev1.ConfigMap](r)
	r.start()
	equal(t, "objects", len(must(maps.List("", nil))(t)), count)
	equal(t, "requests for three pages", pages.Load(), 5)
}

// A CRD's watch cache starts with the first request for it, and answers 429 until it is full.
func TestAnOptionalInformerWaitsForAColdWatchCache(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Streaming)
	var rigs []*rig
	for range 5 {
		r := newRig(t, s)
		r.installWidgets()
		r.putWidget("a", "{size: 1}")
		rigs = append(rigs, r)
	}
	s.Kill(t)
	s.Restart(t)
	requests := 0
	for _, r := range rigs {
		r.await("discovery has the CRD", func() bool {
			_, err := r.kube.Discovery().ServerResourcesForGroupVersion(r.widgets().GroupVersion().String())
			return err == nil
		})
		widgets := watch[*Widget](r, informer.Optional())
		errDone, began := errors.New("done"), time.Now()
		err := r.run(informer.RunnerFunc(func(context.Context) error {
			seen, err := widgets.List("", nil)
			if !slices.Equal(names(seen), []string{"a"}) {
				return fmt.Errorf("the runner saw %v: %w", names(seen), err)
			}
			return errDone
		}))
		if !errors.Is(err, errDone) {
			t.Error(err)
		}
		if log := r.logs.all(); time.Since(began) < 10*time.Second && len(log) > 0 {
			t.Errorf("the log is %q, want no word of a brief 429", log)
		}
		requests += len(r.requests.all())
	}
	t.Logf("5 starts took %d requests, of which 10 were needed", requests)
}

func TestExtractingFromACachedObjectAndApplyingKeepsItsData(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		first := applycorev1.ConfigMap("a", r.namespace).WithData(map[string]string{"k": "v"})
		must(r.kube.CoreV1().ConfigMaps(r.namespace).Apply(r.ctx, first, metav1.ApplyOptions{FieldManager: "me"}))(t)
		maps := watch[*corev1.ConfigMap](r)
		r.start()
		extracted := must(applycorev1.ExtractConfigMap(must(maps.Get(r.key("a")))(t), "me"))(t)
		stored := must(maps.Apply(r.ctx, extracted.WithLabels(map[string]string{"l": "w"}), "me"))(t)
		equal(t, "the data", stored.Data, map[string]string{"k": "v"})
	})
}

func TestACRDThatReturnsClusterScopedCanBeWritten(t *testing.T) {
	r := anyMode(t)
	writer := informer.NewWriter[*Widget](r.client)
	r.installWidgets()
	must(writer.Create(r.ctx, &Widget{ObjectMeta: r.meta("a")}))(t)
	for _, scope := range []apiextv1.ResourceScope{apiextv1.ClusterScoped, apiextv1.NamespaceScoped} {
		r.removeWidgets()
		r.installWidgetsWithScope(scope)
		widget := &Widget{ObjectMeta: r.meta("a")}
		if scope == apiextv1.ClusterScoped {
			widget.Namespace = ""
		}
		equal(t, "the namespace", must(writer.Create(r.ctx, widget))(t).Namespace, widget.Namespace)
	}
}
