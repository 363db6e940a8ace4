package cache

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/listwatch"
	"github.com/reconq/reconq/internal/run"
)

// A driver plays a Loop's part for one Partition, whose Registry never begins. It is also a run that
// notes what it is woken for.
type driver struct {
	*testing.T
	run.Record // Only Depend is called.
	sink       listwatch.Sink
	view       *View
	woken      []string
}

var forbidden = apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, "", errors.New("no role"))

func drive(t *testing.T, spec Spec, test func(*driver)) {
	synctest.Test(t, func(t *testing.T) {
		spec.Target = api.Target{GroupVersion: corev1.SchemeGroupVersion, Kind: "ConfigMap", Plural: "configmaps"}
		spec.Type = api.Type{Go: reflect.TypeFor[*corev1.ConfigMap](), Form: api.BuiltIn}
		v := new(Registry).Open(Config{Spec: spec})
		d := &driver{T: t, view: v, sink: v.source.partitions.Get("")}
		d.ok(d.sink.Resolved(&api.Resource{Target: spec.Target, Namespaced: true}))
		test(d)
	})
}

func (d *driver) Depend(subscribe func(run.Subscriber) run.Topic) { subscribe(d) }
func (d *driver) Wake(c run.Change)                               { d.woken = append(d.woken, c.Name) }

func (d *driver) subscribe(names ...string) {
	for _, name := range names {
		d.view.subscribe(context.WithValue(d.Context(), run.RecordKey{}, d), types.NamespacedName{Namespace: "ns", Name: name})
	}
}

// object returns a ConfigMap as JSON. more is the text of any other members.
func object(name string, version int, more string) api.Raw {
	return api.Raw{Data: fmt.Appendf(nil, `{%s"metadata":{"namespace":"ns","name":%q,"uid":%[2]q,"resourceVersion":"%d"}}`, more, name, version)}
}

func (d *driver) list(version int, items ...api.Raw) {
	d.sink.BeginList(true)
	for _, item := range items {
		d.ok(d.sink.Item(item))
	}
	d.sink.EndList(fmt.Sprint(version))
}

func (d *driver) ok(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// expect checks what a list gives, as "a@1 b@2", and the names that have woken the run since the last call.
func (d *driver) expect(contents, woken string) {
	d.Helper()
	objects, err := d.view.List("", labels.Everything())
	var words []string
	for _, obj := range objects {
		words = append(words, obj.GetName()+"@"+obj.GetResourceVersion())
	}
	if errors.Is(err, ErrUnavailable) {
		words = append(words, "unavailable")
	}
	if got := strings.Join(words, " "); got != contents || strings.Join(d.woken, " ") != woken {
		d.Errorf("the cache has %q and woke for %q, want %q and %q", got, d.woken, contents, woken)
	}
	d.woken = nil
}

func TestAListIsShownOnlyOnceItHasEnded(t *testing.T) {
	drive(t, Spec{}, func(d *driver) {
		d.sink.BeginList(true)
		d.ok(d.sink.Item(object("a", 1, "")))
		d.expect("unavailable", "")
		d.sink.EndList("1")
		d.expect("a@1", "")

		d.sink.BeginList(true)
		d.ok(d.sink.Item(object("b", 2, "")))
		d.sink.Failed(errors.New("cut short"))
		d.expect("a@1", "")
	})
}

func TestARelistWakesOnlyForChangedContents(t *testing.T) {
	for _, holding := range []Holding{Packed, Shared} {
		for more, woken := range map[string]string{``: "", `"data":{"k":"v"},`: "a", `"unknownToTheGoType":1,`: "a", `"data":7,`: "a"} {
			drive(t, Spec{Holding: holding}, func(d *driver) {
				d.list(2, object("a", 1, ""), object("b", 2, ""))
				d.subscribe("a", "b")
				for _, want := range []string{woken, ""} {
					d.list(2, object("a", 1, more), object("b", 2, ""))
					if got := strings.Join(d.woken, " "); got != want {
						d.Errorf("with %s, the relist woke for %q, want %q", more, got, want)
					}
					d.woken = nil
				}
			})
		}
	}
}

func TestNewestSaysWhenItsVersionWasLearnt(t *testing.T) {
	drive(t, Spec{}, func(d *driver) {
		d.list(1)
		time.Sleep(time.Hour)
		d.sink.Bookmark("7")
		time.Sleep(time.Minute)
		d.sink.Bookmark("7")
		if version, learnt := d.sink.Newest(); version != "7" || time.Since(learnt) != time.Minute {
			d.Errorf("the newest version is %s, learnt %v ago", version, time.Since(learnt))
		}
	})
}

func TestACacheIsDroppedOnlyByAFailureThatMakesItWrong(t *testing.T) {
	polling := fmt.Errorf("%w: %w", listwatch.ErrCannotWatch, forbidden)
	for name, c := range map[string]struct {
		optional bool
		err      error
		lasting  time.Duration
		dropped  bool
	}{
		"not served":                   {false, api.ErrNotServed, 0, true},
		"an outage":                    {false, errors.New("no route"), 24 * time.Hour, false},
		"briefly forbidden":            {false, forbidden, 4 * time.Minute, false},
		"forbidden":                    {false, forbidden, 5 * time.Minute, true},
		"optional and forbidden":       {true, forbidden, 5 * time.Second, true},
		"only the watch is forbidden":  {false, polling, 24 * time.Hour, false},
		"optional, and only the watch": {true, polling, 24 * time.Hour, false},
	} {
		t.Run(name, func(t *testing.T) {
			drive(t, Spec{Optional: c.optional}, func(d *driver) {
				d.list(1, object("a", 1, ""))
				d.subscribe("a")
				first := d.sink.Failed(c.err)
				time.Sleep(c.lasting)
				if dropped := d.sink.Failed(c.err).Relist || first.Relist; dropped != c.dropped || !errors.Is(d.view.Err(), c.err) {
					d.Errorf("dropped is %v, and Err is %v", dropped, d.view.Err())
				}
				if c.dropped {
					d.expect("unavailable", "a")
				} else {
					d.expect("a@1", "")
				}
			})
		})
	}
}

func TestAListEndsEveryFailureButThatOfWatches(t *testing.T) {
	drive(t, Spec{}, func(d *driver) {
		d.sink.Failed(forbidden)
		d.list(1)
		d.ok(d.view.Err())
		d.sink.Failed(listwatch.ErrCannotWatch)
		d.list(2)
		if d.view.Err() == nil {
			d.Error("Err is nil, although no watch works")
		}
		d.sink.Watching()
		d.ok(d.view.Err())
	})
}

func TestAnOnDemandPartitionKeepsNothingOfNamesThatNobodyDemands(t *testing.T) {
	drive(t, Spec{OnDemand: true}, func(d *driver) {
		d.list(1)
		for n := range 10 {
			_, err := d.sink.Event(object(fmt.Sprint("m", n/2), n+2, ""), n%4 == 3)
			d.ok(err)
		}
		d.expect("", "")
		p := d.sink.(*Partition)
		kept := [...]int{p.store.Marks(), p.store.Objects().Len(), d.view.topics.byQuery.Len()}
		if version, _ := p.Newest(); version != "11" || kept != [3]int{} {
			d.Errorf("it has reached %s, and keeps %d marks, objects and topics", version, kept)
		}
	})
}

func TestTheLastWriteOfADeletedObjectIsForgotten(t *testing.T) {
	drive(t, Spec{}, func(d *driver) {
		registry, resource := d.view.source.registry, d.view.source.resource.Load()
		d.list(3, object("deleted", 1, ""), object("kept", 2, ""), object("recreated", 3, ""))
		for name, version := range map[string]string{"deleted": "1", "kept": "2", "recreated": "9"} {
			registry.noteWritten(resource, types.NamespacedName{Namespace: "ns", Name: name}, run.Version{ResourceVersion: version})
		}
		for i, name := range []string{"deleted", "recreated"} {
			_, err := d.sink.Event(object(name, 4+i, ""), true)
			d.ok(err)
		}
		for name, want := range map[string]string{"deleted": "", "kept": "2", "recreated": "9"} {
			known := registry.Known(api.Type{}, resource, types.NamespacedName{Namespace: "ns", Name: name})
			if got := known.Written.ResourceVersion; got != want {
				t.Errorf("the last write of %s is at version %q, want %q", name, got, want)
			}
		}
	})
}
