package main

import (
	"cmp"
	"log"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/handler"
)

// A printer prints the events of one resource, until stop is called.
type printer struct {
	out      *log.Logger
	resource schema.GroupResource

	mu      sync.Mutex
	present sets.Set[string] // the objects that have been printed, and not as deleted; nil after stop
}

func (p *printer) onEvent(e handler.Event[*metadata]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.present == nil {
		return
	}
	name := cache.MetaObjectToName(cmp.Or(e.New, e.Old)).String()
	if e.New != nil {
		p.present.Insert(name)
	} else {
		p.present.Delete(name)
	}
	p.out.Printf("%s: %v %s", p.resource, e.Type, name)
}

// stop ends the output. A CRD's objects go before the CRD does, but their watch may be behind. So if the
// CRD is gone, stop first prints the deletes that have not arrived.
func (p *printer) stop(crdIsGone bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if crdIsGone {
		for _, name := range sets.List(p.present) {
			p.out.Printf("%s: %v %s", p.resource, handler.Deleted, name)
		}
	}
	p.present = nil
}
