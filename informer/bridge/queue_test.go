package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	dto "github.com/prometheus/client_model/go"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/bridge"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

var errBroken = errors.New("broken")

// addQueue has the manager run r on a queue, for each ConfigMap.
func (w *world) addQueue(mgr manager.Manager, name string, r reconcile.Func, opts ...queue.Option) {
	q := queue.New(name, bridge.Reconciler(r), opts...)
	must(must(mgr.GetCache().GetInformer(w.Context(), &corev1.ConfigMap{})).AddEventHandler(handler.ObjectHandler(q.AddObject)))
	w.ok(bridge.Add(mgr, q))
}

func TestAReconcilersResultDecidesItsNextRun(t *testing.T) {
	for name, c := range map[string]struct {
		result reconcile.Result
		err    error
		want   []string
	}{
		"success":       {},
		"requeue after": {result: reconcile.Result{RequeueAfter: time.Minute}, want: []string{"1m0s"}},
		"requeue":       {result: reconcile.Result{Requeue: true}, want: []string{"0s"}},
		"error":         {result: reconcile.Result{RequeueAfter: time.Hour}, err: errBroken, want: []string{"10m0s"}},
		"terminal":      {err: fmt.Errorf("wrapped: %w", reconcile.TerminalError(errBroken))},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.create(configMap("a/m"))
				mgr, again := w.newManager(manager.Options{}), new(journal)
				var first time.Time
				w.addQueue(mgr, "results", func(context.Context, reconcile.Request) (reconcile.Result, error) {
					if first.IsZero() {
						first = time.Now()
						return c.result, c.err
					}
					again.add("%v", time.Since(first).Truncate(time.Minute))
					return reconcile.Result{}, nil
				}, queue.WithBackoff(10*time.Minute, time.Hour))
				w.start(mgr)
				time.Sleep(2 * time.Hour)
				w.expect(again, c.want...)
			})
		})
	}
}

func TestAFailingKeysOwnWriteLeavesItsBackoffAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create(configMap("a/m"))
		mgr, runs := w.newManager(manager.Options{}), new(journal)
		w.addQueue(mgr, "own", func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			runs.add("run")
			var m corev1.ConfigMap
			err := mgr.GetClient().Get(ctx, req.NamespacedName, &m)
			m.Data = map[string]string{"failures": m.Data["failures"] + "x"}
			return reconcile.Result{}, errors.Join(err, mgr.GetClient().Update(ctx, &m), errBroken)
		}, queue.WithBackoff(time.Hour, time.Hour))
		w.start(mgr)
		time.Sleep(time.Minute)
		w.expect(runs, "run")
	})
}

func TestRunnersRunOnTheLeaderWithItsLoggerAndStopWithNoGrace(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create(configMap("a/m"))
		var lines journal
		replica := func(name string) (stop func()) {
			o := elected
			o.Logger = funcr.New(func(_, line string) {
				if _, message, ok := strings.Cut(line, `"msg"="reconciler: `); ok {
					message, _, _ = strings.Cut(message, `"`)
					lines.add("%s %s", name, message)
				}
			}, funcr.Options{})
			mgr := w.newManager(o)
			w.addQueue(mgr, "elected", func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
				log.FromContext(ctx).Info("reconciler: runs")
				<-ctx.Done()
				log.FromContext(ctx).Info("reconciler: " + context.Cause(ctx).Error())
				return reconcile.Result{}, nil
			})
			return w.start(mgr)
		}
		stop := replica("first")
		replica("second")
		time.Sleep(time.Minute)
		w.expect(&lines, "first runs")
		stop()
		time.Sleep(time.Minute)
		w.expect(&lines, "first queue aborted", "second runs")
	})
}

func TestRunnersWaitForReconqsOwnInformersAndCanEndTheManager(t *testing.T) {
	inWorld(t, func(w *world) {
		mgr := w.newManager(manager.Options{})
		maps := informer.New[*corev1.ConfigMap](bridge.ClientOf(mgr))
		time.AfterFunc(time.Hour, w.Fail(informertest.Fault{Resource: "configmaps"}))
		w.ok(bridge.Add(mgr, informer.RunnerFunc(func(context.Context) error { return fmt.Errorf("synced: %v", maps.HasSynced()) })))
		w.says(mgr.Start(w.Context()), "synced: true")
	})
}

func TestAddRefusesMistakes(t *testing.T) {
	inWorld(t, func(w *world) {
		name := fmt.Sprintf("taken-%p", w) // controller-runtime remembers names for the life of the process.
		mgr := w.newManager(manager.Options{Controller: config.Controller{SkipNameValidation: new(false)}})
		idle := reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, nil })
		w.ok(builder.ControllerManagedBy(mgr).Named(name).For(&corev1.ConfigMap{}).Complete(idle))
		w.says(bridge.Add(mgr, queue.New(name, bridge.Reconciler(idle))), "already exists")
		w.says(bridge.Add(mgr, nil), "nil")
		w.says(bridge.Add(must(manager.New(w.Config(), manager.Options{}))), "NewManager")
	})
}

// seriesOf returns what the registry has of one controller, but for its own name in the labels.
func (w *world) seriesOf(controller string) map[string]*dto.Metric {
	series := map[string]*dto.Metric{}
	for _, family := range must(metrics.Registry.Gather()) {
		for _, m := range family.GetMetric() {
			name, found := family.GetName(), false
			for _, l := range m.GetLabel() {
				name += " " + l.GetName()
				found = found || l.GetValue() == controller
				if l.GetName() == "result" {
					name += "=" + l.GetValue()
				}
			}
			if found {
				series[name] = m
			}
		}
	}
	return series
}

func TestAQueueHasTheSeriesOfAController(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create(configMap("a/fine"), configMap("a/terminal"), configMap("a/failing"), configMap("a/stuck"), configMap("a/pending"))
		r := func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			switch req.Name {
			case "terminal":
				return reconcile.Result{}, reconcile.TerminalError(errBroken)
			case "failing":
				return reconcile.Result{}, errBroken
			case "pending":
				return reconcile.Result{}, queue.Waiting("NotYet", "it is too early")
			case "stuck":
				<-ctx.Done()
			}
			return reconcile.Result{}, nil
		}
		mgr := w.newManager(manager.Options{})
		w.ok(builder.ControllerManagedBy(mgr).Named("theirs").For(&corev1.ConfigMap{}).Complete(reconcile.Func(r)))
		w.addQueue(mgr, "ours", r, queue.WithWorkers(3), queue.WithBackoff(time.Hour, time.Hour))
		stop := w.start(mgr)
		time.Sleep(time.Minute)
		synctest.Wait()

		ours, values := w.seriesOf("ours"), map[string]float64{}
		for name, theirs := range w.seriesOf("theirs") {
			m := ours[name]
			if m == nil && !strings.Contains(name, "result=requeue") {
				w.Errorf("the queue lacks %s", name)
			}
			for _, b := range m.GetHistogram().GetBucket() {
				if !slices.ContainsFunc(theirs.GetHistogram().GetBucket(), func(o *dto.Bucket) bool { return o.GetUpperBound() == b.GetUpperBound() }) {
					w.Errorf("%s has the bound %v, which a controller's lacks", name, b.GetUpperBound())
				}
			}
			if value := m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount()); value != 0 {
				values[strings.TrimPrefix(name, "controller_runtime_")] = value
			}
		}
		w.equal(values, map[string]float64{
			"reconcile_total controller result=success": 2, "reconcile_total controller result=error": 2,
			"reconcile_errors_total controller": 2, "terminal_reconcile_errors_total controller": 1,
			"reconcile_time_seconds controller": 4, "max_concurrent_reconciles controller": 3, "active_workers controller": 1,
			"workqueue_adds_total controller name": 5, "workqueue_retries_total controller name": 1,
			"workqueue_queue_duration_seconds controller name": 5, "workqueue_work_duration_seconds controller name": 4,
			"workqueue_unfinished_work_seconds controller name": 60, "workqueue_longest_running_processor_seconds controller name": 60,
		})
		stop()
		w.equal(len(w.seriesOf("ours")), 0)
	})
}
