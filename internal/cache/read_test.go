package cache

import (
	"context"
	"fmt"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/run"
)

// A lastTopic is a run that keeps the last topic to which it has subscribed.
type lastTopic struct {
	run.Record // Only Depend is called.
	topic      run.Topic
}

func (r *lastTopic) Depend(subscribe func(run.Subscriber) run.Topic) { r.topic = subscribe(r) }
func (r *lastTopic) Wake(run.Change)                                 {}

// BenchmarkRead times the reads of objects so small that decoding them costs little.
func BenchmarkRead(b *testing.B) {
	spec := Spec{
		Target: api.Target{GroupVersion: corev1.SchemeGroupVersion, Kind: "ConfigMap", Plural: "configmaps"},
		Type:   api.Type{Go: reflect.TypeFor[*corev1.ConfigMap](), Form: api.BuiltIn},
	}
	v := new(Registry).Open(Config{Spec: spec})
	p := v.source.partitions.Get("")
	_ = p.Resolved(&api.Resource{Target: spec.Target, Namespaced: true})
	p.BeginList(true)
	for n := range 20 {
		_ = p.Item(object(fmt.Sprint("m", n), 1, ""))
	}
	p.EndList("1")
	index := v.NewIndex(func(api.Object) []any { return []any{"all"} })
	record, key := new(lastTopic), types.NamespacedName{Namespace: "ns", Name: "m0"}
	ctx := context.WithValue(b.Context(), run.RecordKey{}, record)
	_, _ = v.Fetch(ctx, types.NamespacedName{Namespace: "ns", Name: "m1"})

	measure := func(name string, read func() (found bool)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if !read() {
					b.Fatal("the read found nothing")
				}
			}
		})
	}
	fetch := func() bool {
		obj, _ := v.Fetch(ctx, key)
		return obj != nil
	}
	measure("Get", func() bool {
		obj, _ := v.Get(key)
		return obj != nil
	})
	measure("Fetch and unsubscribe", func() bool {
		defer func() { record.topic.Unsubscribe(record) }()
		return fetch()
	})
	measure("Fetch again", fetch)
	measure("Lookup of 20", func() bool {
		objects, _ := index.Lookup("all")
		return len(objects) == 20
	})
}
