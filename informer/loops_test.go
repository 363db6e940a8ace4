package informer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

// A controller is the obvious one for ConfigMaps, on default settings. Each run takes 10ms.
type controller struct {
	*queue.Queue[types.NamespacedName]
	maps *informer.Informer[configMap]
	runs atomic.Int64
}

func control(w *world, reconcile func(ctx context.Context, c *controller, key types.NamespacedName) error) *controller {
	c := &controller{maps: watch(w, filter{})}
	c.Queue = queue.New("maps", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		c.runs.Add(1)
		time.Sleep(10 * time.Millisecond)
		return reconcile(ctx, c, key)
	}))
	c.maps.AddEventHandler(handler.ObjectHandler(c.AddObject))
	return c
}

// modifier returns a reconciler that makes one change and then returns result.
func modifier(result error, change func(configMap), opts ...informer.WriteOption) func(context.Context, *controller, types.NamespacedName) error {
	return func(ctx context.Context, c *controller, key types.NamespacedName) error {
		cm, err := c.maps.Get(key)
		if cm != nil {
			_, err = c.maps.Modify(ctx, cm, change, opts...)
		}
		return errors.Join(err, result)
	}
}

func (w *world) expectRuns(c *controller, during time.Duration, least, most int64) {
	w.Helper()
	c.runs.Store(0)
	time.Sleep(during)
	if runs := c.runs.Load(); runs < least || runs > most {
		w.Fatalf("%d runs in %v, want from %d to %d", runs, during, least, most)
	}
}

func stamp(cm configMap) { cm.Data["v"] = time.Now().String() }

func TestOnePhaseARunDoesNotStallForARequeue(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "0")
		c := control(w, modifier(queue.RequeueAfter(10*time.Hour), func(cm configMap) {
			cm.Data["v"] = strconv.Itoa(min(must(strconv.Atoi(cm.Data["v"]))+1, 5))
		}))
		w.launch(c)
		w.expectRuns(c, time.Second, 5, 6)
		w.equal(show(c.maps.Get(key("a"))), "a=5")
	})
}

func TestStampingTheTimeDoesNotRunHot(t *testing.T) {
	t.Parallel()
	inEachMode(t, func(w *world) {
		w.put("a", "0")
		c := control(w, modifier(nil, stamp))
		w.launch(c)
		w.expectRuns(c, time.Minute, 70, 80)
		w.says(w.log.text(), "Slowing down a loop", `object="ConfigMap ns/a"`)
		w.equal(c.Snapshot(1).Keys[0].Loop.Rival, "")
	})
}

func stampRFC3339(cm configMap) { cm.Data["v"] = time.Now().Format(time.RFC3339Nano) }

func TestKeysThatStampTheTimeEveryHourRunOnceAnHour(t *testing.T) {
	t.Parallel()
	inOneMode(t, func(w *world) {
		for i := range 55 {
			w.put(fmt.Sprint(i), "0")
		}
		c := control(w, func(ctx context.Context, c *controller, key types.NamespacedName) error {
			time.Sleep(190 * time.Millisecond)
			return modifier(queue.RequeueAfter(time.Hour), stampRFC3339)(ctx, c, key)
		})
		w.launch(c)
		w.expectRuns(c, 30*time.Minute, 2*55-1, 2*55)
		w.expectRuns(c, 3*time.Hour, 3*55, 3*55)
		c.runs.Store(0) // The run may begin before put returns.
		w.put("7", "2001-01-01T00:00:00Z")
		time.Sleep(time.Minute)
		w.equal(c.runs.Load(), int64(1))
		w.equal(strings.Contains(w.log.text(), "loop"), false)
	})
}

func TestAStampWithAnyOtherChangeStillWakesItsKey(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "0")
		c := control(w, modifier(nil, func(cm configMap) {
			stampRFC3339(cm)
			if steps := cm.Data["steps"]; len(steps) < 5 {
				cm.Data["steps"] += "x"
			}
		}))
		w.launch(c)
		time.Sleep(time.Hour)
		w.equal([]any{c.runs.Load(), must(c.maps.Get(key("a"))).Data["steps"]}, []any{int64(6), "xxxxx"})
	})
}

func TestKeysThatStampEachOthersObjectsAreSlowedAndLogged(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "0")
		w.put("b", "0")
		c := control(w, func(ctx context.Context, c *controller, k types.NamespacedName) error {
			return modifier(nil, stampRFC3339)(ctx, c, key(map[string]string{"a": "b", "b": "a"}[k.Name]))
		})
		w.launch(c)
		w.expectRuns(c, time.Minute, 60, 160)
		w.says(w.log.text(), "Slowing down a loop", `object="ConfigMap ns/a"`, `object="ConfigMap ns/b"`)
	})
}

func TestFiftyStepsAreDoneWithinAMinute(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "0")
		c := control(w, modifier(queue.RequeueAfter(time.Hour), func(cm configMap) {
			cm.Data["v"] = strconv.Itoa(min(must(strconv.Atoi(cm.Data["v"]))+1, 50))
		}))
		w.launch(c)
		w.expectRuns(c, time.Minute, 50, 51)
		w.equal(show(c.maps.Get(key("a"))), "a=50")
	})
}

// The key copies a count from the object "source" to its own, as an operator copies a Deployment's
// ready replicas to its status, or else from one field of its own object to another.
func TestFollowingARolloutIsNoLoop(t *testing.T) {
	for _, source := range []string{"source", "a"} {
		t.Run(source, func(t *testing.T) {
			inEachMode(t, func(w *world) {
				w.put("a", "0")
				w.put("source", "0")
				c := control(w, func(ctx context.Context, c *controller, k types.NamespacedName) error {
					if k.Name != "a" {
						return nil
					}
					ready := must(c.maps.Fetch(ctx, key(source))).Data["v"]
					return modifier(nil, func(cm configMap) { cm.Data["ready"] = ready })(ctx, c, k)
				})
				w.launch(c)
				for ready := 1; ready <= 30; ready++ {
					patch := fmt.Appendf(nil, `{"data":{"v":"%d"}}`, ready)
					must(w.kube.CoreV1().ConfigMaps("ns").Patch(w.Context(), source, types.MergePatchType, patch, metav1.PatchOptions{}))
					time.Sleep(3 * time.Second)
					w.equal(must(c.maps.Get(key("a"))).Data["ready"], strconv.Itoa(ready))
				}
				w.equal(strings.Contains(w.log.text(), "loop"), false)
			})
		})
	}
}

func TestFightWithAControllerOfAnotherProcessIsSlowedAndTheRivalIsNamed(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "0")
		c := control(w, modifier(nil, setValue("ours")))
		c.maps.AddEventHandler(handler.Events(func(e handler.Event[configMap]) {
			if e.New.Data["v"] == "ours" { // No run makes this write.
				time.AfterFunc(25*time.Millisecond, func() {
					_, _ = w.kube.CoreV1().ConfigMaps("ns").Update(w.Context(), newMap("a", "theirs"), metav1.UpdateOptions{FieldManager: "rival"})
				})
			}
		}))
		w.launch(c)
		w.expectRuns(c, time.Minute, 60, 100)
		w.says(w.log.text(), `object="ConfigMap ns/a" rivalFieldManager="rival"`)
	})
}

func TestAFailingKeyThatWritesAThousandObjectsKeepsItsDelay(t *testing.T) {
	inOneMode(t, func(w *world) {
		maps := watch(w, filter{})
		var runs atomic.Int64
		q := queue.New("maps", queue.WithReconciler(func(ctx context.Context, _ string) error {
			run := runs.Add(1)
			for i := range 1030 {
				must(maps.Create(ctx, newMap(fmt.Sprint("run", run, "-", i), "1")))
			}
			return queue.RetryAfter(errors.New("not yet"), time.Hour)
		}))
		maps.AddEventHandler(handler.ObjectHandler(func(obj queue.Object) { q.AddFor("all", obj) }))
		q.Add("all")
		w.launch(q)
		time.Sleep(59 * time.Minute)
		w.equal(runs.Load(), int64(1))
	})
}

func TestFightIsSlowedAndTheRivalIsNamed(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "0")
		rival := control(w, modifier(nil, setValue("theirs"), informer.FieldManager("rival")))
		go w.client.Run(w.Context(), rival) //nolint:errcheck // The runs are counted.
		w.reconnect()
		c := control(w, modifier(nil, setValue("ours")))
		w.launch(c)
		w.expectRuns(c, time.Minute, 20, 299)
		w.says(w.log.text(), `object="ConfigMap ns/a"`, `rivalFieldManager="rival"`)
		w.equal(c.Snapshot(1).Keys[0].Loop.Rival, "rival")
		w.equal(rival.Snapshot(1).Keys[0].Loop.Rival, "informer.test")
	})
}

func TestRivalIsNamedHoweverLongEachWriteTakes(t *testing.T) {
	for _, delays := range [][2]time.Duration{{10 * time.Millisecond, 0}, {0, 10 * time.Millisecond}, {time.Second, time.Second}} {
		inOneMode(t, func(w *world) {
			w.put("a", "0")
			w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
				if req.Method == http.MethodPatch {
					time.Sleep(delays[0])
					defer time.Sleep(delays[1])
				}
				return send()
			})
			var both []*controller
			for _, manager := range []string{"red", "blue"} {
				w.reconnect()
				c := control(w, modifier(nil, func(cm configMap) { cm.Labels = map[string]string{"colour": manager} }, informer.FieldManager(manager)))
				w.launch(c)
				both = append(both, c)
			}
			time.Sleep(2 * time.Minute)
			w.equal([]string{both[0].Snapshot(1).Keys[0].Loop.Rival, both[1].Snapshot(1).Keys[0].Loop.Rival}, []string{"blue", "red"})
		})
	}
}

func TestARivalWhoseChangeNeverWakesTheKeyIsNamed(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "0")
		maps := watch(w, filter{})
		q := queue.New("maps", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
			theirs := must(w.kube.CoreV1().ConfigMaps("ns").Update(w.Context(), newMap("a", "theirs"), metav1.UpdateOptions{FieldManager: "rival"}))
			time.Sleep(time.Millisecond)
			return errorOf(maps.Modify(ctx, theirs, setValue("ours")))
		}))
		maps.AddEventHandler(handler.Events(func(e handler.Event[configMap]) {
			if e.New.Data["v"] != "theirs" {
				q.AddObject(e.New)
			}
		}))
		w.launch(q)
		time.Sleep(time.Second)
		w.says(w.log.text(), `laps=10 object="ConfigMap ns/a" rivalFieldManager="rival"`)
	})
}

func TestFightOverAnObjectsExistenceIsSlowed(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "0")
		creator := control(w, func(ctx context.Context, c *controller, key types.NamespacedName) error {
			cm, err := c.maps.Get(key)
			if cm == nil {
				_, err = c.maps.Create(ctx, newMap("a", "1"), informer.FieldManager("creator"))
			}
			return err
		})
		go w.client.Run(w.Context(), creator) //nolint:errcheck // The runs are counted.
		w.reconnect()
		deleter := control(w, func(ctx context.Context, c *controller, key types.NamespacedName) error {
			cm, err := c.maps.Get(key)
			if cm != nil {
				err = c.maps.Delete(ctx, cm)
			}
			return err
		})
		w.launch(deleter)
		w.expectRuns(deleter, time.Minute, 20, 299)
		w.equal(deleter.Snapshot(1).Keys[0].Loop.Rival, "creator")
		w.equal(creator.Snapshot(1).Keys[0].Loop.Object, "ConfigMap ns/a")
	})
}

func TestNoWriteIsSentPastALeadersDeadline(t *testing.T) {
	inOneMode(t, func(w *world) {
		cm := w.put("a", "1")
		writer, lost := informer.NewWriter[configMap](w.client), errors.New("the deadline has passed")
		ctx := run.WithDeadlineCheck(w.Context(), func() error { return lost })
		for _, err := range []error{
			errorOf(writer.Create(ctx, newMap("b", "1"))),
			errorOf(writer.Update(ctx, cm)),
			errorOf(writer.Modify(ctx, cm, setValue("2"))),
			writer.Delete(ctx, cm),
		} {
			w.equal(errors.Is(err, lost), true)
		}
		for _, request := range w.requests.take() {
			w.says(request, "GET ")
		}
	})
}

func comeAndGo(w *world, n int) {
	for i := range n {
		w.put(fmt.Sprint("brief", i), "1")
		synctest.Wait()
		w.remove(fmt.Sprint("brief", i))
	}
}
