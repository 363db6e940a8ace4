package cache

import (
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

var errAnotherName = errors.New("the server answered with an object of another name")

// A nameRead is one request for a demanded name, with what was known when the request was sent.
type nameRead struct {
	partition *Partition
	key       types.NamespacedName
	demand    *demand
	activity  uint64 // demand.activity when the request was sent
	reached   string // the highest version that the server was known to have reached
}

func (p *Partition) beginReadLocked(key types.NamespacedName) nameRead {
	d := p.demands.Get(key)
	r := nameRead{partition: p, key: key, demand: d, activity: d.activity, reached: p.store.Newest()}
	if store.After(p.recheckedAt, r.reached) {
		r.reached = p.recheckedAt
	}
	return r
}

// send returns an entry with no Body if the object is absent.
func (r nameRead) send(ctx context.Context) (*store.Entry, error) {
	s := r.partition.source
	reply, err := s.registry.Conn.Do(ctx, api.Request{Method: http.MethodGet, Resource: s.resource.Load(), Key: r.key, Form: s.spec.Type.Form})
	if apierrors.IsNotFound(err) {
		return &store.Entry{Key: r.key, Version: r.reached}, nil
	}
	if err != nil {
		return nil, err
	}
	e, err := s.entryOf(reply.Raw)
	if err == nil && e.Key != r.key {
		return nil, errAnotherName
	}
	return e, err
}

// isWantedLocked is false if the name, or the whole cache, has been dropped since the read began.
func (r nameRead) isWantedLocked() bool { return r.partition.demands.Get(r.key) == r.demand }

// isOvertakenLocked reports whether anything else has been heard of the name since the read began.
func (r nameRead) isOvertakenLocked() bool { return r.demand.activity != r.activity }

// holdLocked puts the result of the read in the store, which makes the name current.
func (r nameRead) holdLocked(e *store.Entry, silent bool) {
	r.demand.wasRead = true
	r.demand.activity++
	r.partition.source.publishLocked(&batch{changes: r.partition.store.Read(e), silent: silent})
}
