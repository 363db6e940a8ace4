package informer

import (
	"reflect"
	"sync"

	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/shrink"
	"github.com/reconq/reconq/internal/store"
)

// Retained counts what a cache keeps beside its objects, so that a test can find a leak.
type Retained struct {
	Marks  int // pending writes and tombstones, which the watch has yet to confirm
	Topics int // that have subscribers, its indexes' included
	Packed int // objects that are held encoded
}

// Retained returns the counts of the informer's cache.
func (i *Informer[T]) Retained() Retained { return retained(i.view) }

// Retained returns the counts of the OnDemand's cache.
func (o *OnDemand[T]) Retained() Retained { return retained(o.view) }

// retained reads package cache's private fields, under their locks, so that the package needs no code for tests.
func retained(v *cache.View) (r Retained) {
	source := *field[*cache.Source](v, "source")
	defer lock(source)()
	for _, p := range field[shrink.Map[string, *cache.Partition]](source, "partitions").All() {
		r.Marks += field[store.Store](p, "store").Marks()
	}
	r.Topics = countTopics(v)
	for _, x := range *field[[]*cache.Index](v, "indexes") {
		r.Topics += countTopics(x)
	}
	for e := range field[store.Table](v, "objects").In("") {
		if reflect.TypeOf(e.Body).String() == "*cache.packedBody" {
			r.Packed++
		}
	}
	return r
}

func countTopics(owner any) int {
	topics := address(owner, "topics")
	defer lock(topics)()
	return address(topics, "byQuery").(interface{ Len() int }).Len()
}

func lock(owner any) (unlock func()) {
	mu := field[sync.Mutex](owner, "mu")
	mu.Lock()
	return mu.Unlock
}

func field[T any](owner any, name string) *T { return address(owner, name).(*T) }

// address returns a pointer to a field of the struct that owner points to.
func address(owner any, name string) any {
	f := reflect.ValueOf(owner).Elem().FieldByName(name)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Interface()
}
