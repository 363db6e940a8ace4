package cache

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/listwatch"
	"github.com/reconq/reconq/internal/shrink"
	"github.com/reconq/reconq/internal/store"
)

// A Partition keeps one namespace's objects, or the whole cluster's, up to date. It is
// the listwatch.Sink of its own Loop.
type Partition struct {
	source    *Source
	namespace string
	whole     bool // The Source has no other Partition, so nothing is known while this one is not ready.
	loop      listwatch.Loop

	// The rest is guarded by Source.mu.
	store     store.Store
	newest    seenVersion // of the store's Newest
	outage    outage
	refresh   *refresh // nil unless Refresh has asked for a list that is not yet shown
	conflict  conflict
	cancelRun context.CancelFunc // nil until the Loop runs
	closed    bool
	stopped   bool // The client has stopped.

	// These are empty unless the Source is on demand.
	demands     shrink.Map[types.NamespacedName, *demand]
	recheckedAt string // the server's version when the last recheck began
}

// A seenVersion is a version, and the time at which the Partition first saw it.
type seenVersion struct {
	version string
	at      time.Time
}

// newPartition needs Source.mu.
func newPartition(s *Source, namespace string) *Partition {
	p := &Partition{source: s, namespace: namespace, whole: s.whole}
	p.store = store.Store{Selective: s.selectors.leavable != "", Filtered: s.filter != nil || s.selectors.canBeEntered(), SameContents: sameContents}
	p.loop = listwatch.Loop{
		Conn: s.registry.Conn, Target: s.spec.Target, Sink: p, Probe: s.registry.Group.Probe,
		Query: api.Query{Form: s.spec.Type.Form, Namespace: namespace, LabelSelector: s.spec.LabelSelector, FieldSelector: s.spec.FieldSelector},
	}
	if s.spec.OnDemand {
		p.store.Filtered, p.loop.Query.Form, p.loop.Recheck = true, api.Metadata, p.recheck
	}
	if !p.whole {
		if err := ValidateNamespace(namespace); err != nil {
			p.outage = outage{err: err, fatal: true, invalid: true}
			return p
		}
	}
	s.registry.Group.Go(p.run)
	return p
}

func (p *Partition) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if p.change(func() { p.cancelRun = cancel }) {
		p.loop.Run(ctx)
	}
	p.change(func() {
		p.stopped = true
		p.store.AbandonList()
	})
}

func (p *Partition) closeLocked() {
	p.closed = true
	if p.cancelRun != nil {
		p.cancelRun()
	}
}

// change calls do through Source.change, unless the Partition is closed. It reports whether the Partition is
// open.
func (p *Partition) change(do func()) (open bool) {
	p.source.change(func() {
		open = !p.closed
		if !open {
			return
		}
		do()
		if version := p.store.Newest(); version != p.newest.version {
			p.newest = seenVersion{version: version, at: time.Now()}
		}
	})
	return open
}

// describe names the Partition for people.
func (p *Partition) describe() string {
	if p.namespace == "" {
		return p.source.name()
	}
	return p.source.name() + " in namespace " + p.namespace
}

func (p *Partition) logger() klog.Logger { return klog.FromContext(p.source.registry.Group.Context()) }

// Resolved implements listwatch.Sink.
func (p *Partition) Resolved(r *api.Resource) error {
	s := p.source
	if s.resource.Swap(r) == nil {
		s.registry.notifyProgress()
	}
	if s.spec.IfNamespaced {
		p.change(func() { s.followScopeLocked(r) })
	}
	if p.namespace != "" && !r.Namespaced {
		return errNoNamespaces // If the Partition has just been closed, nobody hears this.
	}
	return nil
}

// BeginList implements listwatch.Sink.
func (p *Partition) BeginList(latest bool) {
	p.change(func() {
		p.store.BeginList(latest)
		p.recheckedAt = ""
		if p.refresh != nil {
			p.refresh.begun = latest
		}
	})
}

// Item implements listwatch.Sink.
func (p *Partition) Item(raw api.Raw) error {
	e, err := p.source.entryOf(raw)
	if err != nil {
		return err
	}
	p.source.received.Add(1)
	p.change(func() { p.store.Item(e) })
	return nil
}

// EndList implements listwatch.Sink.
func (p *Partition) EndList(version string) {
	p.change(func() {
		if p.source.spec.OnDemand {
			p.store.ListHeld()
		}
		changes := p.store.EndList(version)
		if p.refresh != nil && p.refresh.begun {
			p.refresh = nil
		}
		if !errors.Is(p.outage.err, listwatch.ErrCannotWatch) {
			p.recoverLocked()
		}
		p.publishLocked(changes)
	})
}

// Watching implements listwatch.Sink.
func (p *Partition) Watching() {
	p.change(func() {
		p.store.Sweep(time.Now())
		if p.outage.err != nil {
			p.recoverLocked()
			p.publishLocked(nil)
		}
	})
}

// publishLocked gives the changes and the Partition's current health to the Source's Views.
func (p *Partition) publishLocked(changes []store.Change) {
	p.source.publishLocked(&batch{changes: changes, health: []partitionHealth{p.healthLocked()}})
}

// Event implements listwatch.Sink.
func (p *Partition) Event(raw api.Raw, deleted bool) (version string, err error) {
	read := p.source.entryOf
	if deleted || p.source.spec.OnDemand {
		read = readName
	}
	e, err := read(raw)
	if err != nil {
		return "", err
	}
	p.change(func() { p.source.publishLocked(&batch{changes: p.observeLocked(e, deleted)}) })
	return e.Version, nil
}

// Bookmark implements listwatch.Sink.
func (p *Partition) Bookmark(version string) {
	p.change(func() {
		p.store.Bookmark(version)
		p.store.Sweep(time.Now())
	})
}

// Newest implements listwatch.Sink.
func (p *Partition) Newest() (version string, learnt time.Time) {
	p.change(func() { version, learnt = p.store.Newest(), p.newest.at })
	return version, learnt
}

var errRestored = errors.New("the server's resource versions have gone back, as after a restore from a backup")

// Restored implements listwatch.Sink.
func (p *Partition) Restored() {
	p.logger().Error(errRestored, "Every informer lists again", "resource", p.describe())
	p.source.registry.restored()
}
