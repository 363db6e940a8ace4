package flat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unique"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"

	"github.com/reconq/reconq/internal/randomedit"
)

func bytesOf(v any) (packed []byte) {
	With(v, func(data []byte) { packed = bytes.Clone(data) })
	return packed
}

// roundTrip checks the package's promise for a pointer, and returns the copy.
func roundTrip[P any](t *testing.T, original P) P {
	t.Helper()
	copied, ok := Copy(original)
	if !ok || !reflect.DeepEqual(copied, original) {
		t.Errorf("packed: %v\ngot  %#v\nwant %#v", ok, copied, original)
	}
	if !Matches(bytesOf(original), copied) {
		t.Errorf("a %T and its copy give different bytes", original)
	}
	owned := map[unsafe.Pointer]bool{}
	walk(reflect.ValueOf(original), func(v reflect.Value) { owned[v.UnsafePointer()] = true })
	walk(reflect.ValueOf(copied), func(v reflect.Value) {
		if owned[v.UnsafePointer()] {
			t.Errorf("the copy of a %T shares a %v", original, v.Type())
		}
		if v.Kind() == reflect.Slice && v.Cap() != v.Len() {
			t.Errorf("a %v has length %d and capacity %d", v.Type(), v.Len(), v.Cap())
		}
	})
	return copied
}

// walk visits each pointer, slice and map in v through which something could be changed.
func walk(v reflect.Value, visit func(reflect.Value)) {
	switch v.Kind() {
	case reflect.Interface:
		walk(v.Elem(), visit)
	case reflect.Pointer:
		if !v.IsNil() && v.Type().Elem().Size() > 0 && v.Type() != reflect.TypeFor[*time.Location]() {
			visit(v)
			walk(v.Elem(), visit)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			if v.Type().PkgPath() != "unique" {
				walk(field, visit)
			}
		}
	case reflect.Slice, reflect.Array, reflect.Map:
		if v.Kind() == reflect.Map && !v.IsNil() || v.Kind() == reflect.Slice && v.Cap() > 0 && v.Type().Elem().Size() > 0 {
			visit(v)
		}
		for _, elem := range v.Seq2() {
			walk(elem, visit)
		}
	}
}

func filler(seed int64) *randfill.Filler {
	return randfill.NewWithSeed(seed).NilChance(0.3).NumElements(0, 2).MaxDepth(14).Funcs(
		func(v *any, c randfill.Continue) { *v = randomJSON(c, 3) },
		func(obj *runtime.Object, c randfill.Continue) { *obj = &runtime.Unknown{Raw: []byte(c.String(0))} },
		func(q *resource.Quantity, c randfill.Continue) {
			*q = resource.MustParse(fmt.Sprint(c.Intn(999), []string{"", "m", "Mi", ".5Gi", "e30"}[c.Intn(5)]))
		},
		func(f *metav1.FieldsV1, c randfill.Continue) {
			_ = f.UnmarshalJSON(fmt.Appendf(nil, `{"f:%d":{}}`, c.Int()))
		},
	)
}

func randomJSON(c randfill.Continue, depth int) any {
	list, object := []any{}, map[string]any{}
	for range c.Intn(4) * min(depth, 1) {
		list, object[c.String(0)] = append(list, randomJSON(c, depth-1)), randomJSON(c, depth-1)
	}
	values := []any{nil, c.Bool(), c.String(0), int64(c.Uint64()), c.NormFloat64(), list, list, object, object, []any(nil), map[string]any(nil)}
	return values[c.Intn(len(values))]
}

func TestEveryBuiltInTypeComesBackEqualAndSharesNothing(t *testing.T) {
	all := slices.SortedFunc(maps.Values(scheme.Scheme.AllKnownTypes()), func(a, b reflect.Type) int {
		return strings.Compare(a.PkgPath()+a.Name(), b.PkgPath()+b.Name())
	})
	for n, goType := range slices.Compact(all) {
		f := filler(int64(n))
		for range 5 {
			v := reflect.New(goType).Interface()
			f.Fill(v)
			roundTrip(t, v)
		}
	}
}

func TestRandomTypesComeBackEqualAndShareNothing(t *testing.T) {
	var wg sync.WaitGroup // Plans are made concurrently too.
	for first := range uint64(4) {
		wg.Go(func() {
			for seed := first * 100; seed < first*100+200; seed++ {
				for _, goType := range []reflect.Type{randomedit.Type(seed), reflect.TypeFor[randomedit.Spec]()} {
					c, v := randomedit.New(seed, goType), reflect.New(goType).Interface()
					if err := kjson.Unmarshal(c.Stored, v); err != nil {
						t.Error(err)
					}
					before := roundTrip(t, v)
					packed := bytesOf(v)
					c.Edit(v)
					if equal := reflect.DeepEqual(before, roundTrip(t, v)); Matches(packed, v) != equal {
						t.Errorf("seed %d: the values are equal: %v, but their bytes say otherwise", seed, equal)
					}
				}
			}
		})
	}
	wg.Wait()
}

func TestUnstructuredComesBackEqualAndSharesNothing(t *testing.T) {
	for seed := range int64(500) {
		u := new(unstructured.Unstructured)
		filler(seed).Fill(u)
		roundTrip(t, u)
	}
	roundTrip(t, &unstructured.Unstructured{Object: map[string]any{
		"int": 1, "labels": map[string]string{"k": "v"}, "names": []string{"a"}, "number": json.Number("1"), "nil": (*int)(nil), "pod": new(corev1.Pod),
	}})
}

func FuzzAnyJSONComesBackEqual(f *testing.F) {
	f.Add([]byte(`{"a":[1,-2,0.5,1e300,null,true,false,"",{},[]],"":{"b":"é"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if v := new(any); len(data) < maxDepth && kjson.Unmarshal(data, v) == nil {
			roundTrip(t, v)
		}
	})
}

type tree struct {
	Next     *tree
	Branches []tree
	ByName   map[string]tree
}

type promoted struct{ Size *int }

func TestUnusualValuesComeBackEqual(t *testing.T) {
	type name string
	for _, v := range []any{
		new(struct{}), &[]struct{}{{}, {}}, &[][]int{nil, {}, make([]int, 1, 9)}, &[][]byte{nil, {}, {0}}, &[]map[name]name{nil, {}, {"": ""}},
		&[]*int{nil, new(0)}, new(new(new(""))), &[2][2]int16{{0, -1}, {1, 0}}, new(complex(1, -1)), new(complex64(1i)), new(math.Inf(-1)),
		&map[int8]bool{-1: true, 0: false, 1: true}, &map[uint][]string{2: {""}, 1: nil}, &[]fmt.Stringer{nil, time.Second, new(time.March)},
		&tree{Next: &tree{Branches: []tree{{ByName: map[string]tree{"a": {Next: new(tree)}, "b": {}}}}}},
		&runtime.RawExtension{Raw: []byte(`{}`), Object: new(corev1.Pod)}, // Its tags hide both from JSON.
		&struct {
			promoted
			hidden []string
			idle   func()
		}{promoted: promoted{Size: new(1)}, hidden: []string{"a"}},
	} {
		roundTrip(t, v)
	}
}

func TestQuantitiesTimesAndHandlesStillWork(t *testing.T) {
	for _, text := range []string{"250m", "1.5Gi", "123456789012345678901234567890"} {
		q := resource.MustParse(text)
		if copied := roundTrip(t, &corev1.ResourceList{"cpu": q, "memory": {}}); copied.Cpu().Cmp(q) != 0 {
			t.Errorf("%s became %v", text, copied.Cpu())
		}
	}
	for _, zone := range []*time.Location{time.Local, time.UTC, time.FixedZone("east", 5400)} {
		now := time.Now().In(zone)
		if copied := roundTrip(t, &now); copied.String() != now.String() || zone.String() != "east" && copied.Location() != zone {
			t.Errorf("%v became %v", now, copied)
		}
	}
	if handles := [...]unique.Handle[string]{{}, unique.Make(""), unique.Make("a")}; *roundTrip(t, &handles) != handles {
		t.Error("a handle is no longer == its original")
	}
}

func TestWhatCannotBePackedIsRefused(t *testing.T) {
	loop, list, object := new(tree), []any{nil, nil}, map[string]any{}
	loop.Next, list[0], list[1], object["a"], object["b"] = loop, list, list, object, object
	for name, v := range map[string]any{
		"func": new(func() {}), "channel": new(make(chan int)), "unsafe": new(unsafe.Pointer(loop)), "func in any": new(any(t.Name)),
		"cycle": loop, "cycle of lists": &list, "cycle of maps": &object, "pointer keys": &map[*tree]int{nil: 1},
		"private pointer": new(netip.MustParseAddr("10.0.0.1")), "private interface": &struct{ v []any }{v: []any{1}}, "type": new(reflect.TypeFor[int]()),
	} {
		if With(v, func(out []byte) { t.Errorf("%s: packed into %d bytes", name, len(out)) }) {
			t.Errorf("%s: With reports success", name)
		}
		roundTrip(t, &map[string]any{"the next value": "is not harmed"})
	}
}

func TestEqualMapsGiveEqualBytes(t *testing.T) {
	build := func() []byte {
		texts, anys, lists, numbers := map[string]string{}, map[string]any{}, map[string][]int{}, map[int]int{}
		for n := range 50 {
			key := fmt.Sprint(n)
			texts[key], anys[key], lists[key], numbers[n] = key, maps.Clone(anys)["0"], []int{n}, n
		}
		return bytesOf(&[]any{texts, anys, lists, numbers})
	}
	if first := build(); len(first) == 0 || !bytes.Equal(first, build()) {
		t.Error("the bytes depend on the order in which maps are walked")
	}
}

func TestUnpackThroughStopsAfterItsField(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}}
	filler(1).NilChance(0).Fill(&pod.ObjectMeta)
	packed := bytesOf(pod)
	var head, whole corev1.Pod
	UnpackThrough(string(packed), &head, &head.ObjectMeta)
	UnpackThrough(string(packed), &whole, new(metav1.ObjectMeta))
	if !reflect.DeepEqual(head, corev1.Pod{ObjectMeta: pod.ObjectMeta}) || !reflect.DeepEqual(&whole, pod) {
		t.Errorf("through the metadata: %v\nthrough something else: %v", &head, &whole)
	}
}

func TestADetachedKeyIsEqualAndHasItsOwnStrings(t *testing.T) {
	type key struct {
		Pointer *int
		boxed   any
		name    string
	}
	const whole = "a part of something large"
	original := key{Pointer: new(1), boxed: types.NamespacedName{Name: whole[:6]}, name: whole[:6]}
	detached := Detach[any](original).(key)
	for _, s := range []string{detached.name, detached.boxed.(types.NamespacedName).Name} {
		if detached != original || unsafe.StringData(s) == unsafe.StringData(original.name) {
			t.Errorf("%v is not a detached %v", detached, original)
		}
	}
}
