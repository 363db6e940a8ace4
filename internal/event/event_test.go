package event

import (
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/randfill"
)

// A countingSource counts how often it is decoded. Like a cache's, its metadata lacks the identity.
type countingSource struct {
	meta    metav1.ObjectMeta
	decodes int
}

func (s *countingSource) Metadata() metav1.Object {
	s.decodes++
	m := s.meta.DeepCopy()
	m.Namespace, m.Name, m.UID, m.ResourceVersion = "", "", "", ""
	return m
}

func (s *countingSource) standIn() metav1.Object {
	return NewMetadata("Pod", types.NamespacedName{Namespace: s.meta.Namespace, Name: s.meta.Name}, s.meta.UID, s.meta.ResourceVersion, s)
}

func TestMetadataActsAsTheObjectsOwnAndIsDecodedAtMostOnce(t *testing.T) {
	source, other := new(countingSource), new(metav1.ObjectMeta)
	filler := randfill.NewWithSeed(1).NilChance(0)
	filler.Fill(&source.meta)
	filler.Fill(other)
	m := source.standIn()
	if _, _, _, _ = m.GetNamespace(), m.GetName(), m.GetUID(), m.GetResourceVersion(); source.decodes != 0 {
		t.Error("the identity was decoded")
	}
	for method := range reflect.TypeFor[metav1.Object]().Methods() {
		field, isGetter := strings.CutPrefix(method.Name, "Get")
		if !isGetter {
			continue
		}
		get := func(obj metav1.Object) reflect.Value {
			return reflect.ValueOf(obj).MethodByName(method.Name).Call(nil)[0]
		}
		before := get(m).Interface()
		reflect.ValueOf(m).MethodByName("Set" + field).Call([]reflect.Value{get(other)})
		if !reflect.DeepEqual(before, get(&source.meta).Interface()) || !reflect.DeepEqual(get(m).Interface(), get(other).Interface()) {
			t.Errorf("%s was %v, and is %v after it was set", field, before, get(m))
		}
	}
	if source.decodes != 1 {
		t.Errorf("it was decoded %d times", source.decodes)
	}
}

type onAdd struct {
	Receiver
	f func(metav1.Object)
}

func (h onAdd) OnAdd(obj any, _ bool) { h.f(obj.(metav1.Object)) }

func TestFactsReachTheHandlerAndOnlyAWholeObjectNeedsTheTable(t *testing.T) {
	for obj, wantNoted := range map[metav1.Object]int{new(metav1.ObjectMeta): 1, new(countingSource).standIn(): 0} {
		var facts Facts
		var noted int
		Deliver(onAdd{f: func(obj metav1.Object) { facts, noted = FactsOf(obj), len(inDelivery.objects) }}, Event{New: obj, Initial: true})
		if !facts.Initial || noted != wantNoted || len(inDelivery.objects) > 0 {
			t.Errorf("%T: got %+v, with %d objects noted during the call and %d after it", obj, facts, noted, len(inDelivery.objects))
		}
	}
}
