package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
)

// follow queues everything whenever the folder has changed, and every period.
func (m *manager) follow(ctx context.Context) error {
	defer m.folder.Store(nil) // A later term as leader must not act on this reading.
	var due time.Time
	for {
		changed, err := m.load(ctx)
		if err != nil {
			return nil // The only error is that ctx has ended.
		}
		if changed || !time.Now().Before(due) {
			due = time.Now().Add(m.period)
			m.queueAll(ctx, changed)
		}
	}
}

func (m *manager) runOnce(ctx context.Context) error {
	_, err := m.load(ctx)
	if err == nil {
		m.failed.Add(int64(m.queueAll(ctx, true)))
		err = m.queue.WaitIdle(ctx)
	}
	switch n := m.failed.Load(); {
	case err != nil:
		return errors.New("interrupted before the work was done")
	case n > 0:
		return fmt.Errorf("%d of the files, kinds and objects failed, as logged above", n)
	}
	return reconq.ErrDone
}

func (m *manager) countFailure(context.Context, key, error) { m.failed.Add(1) }

// load reads the folder until two readings in a row agree, and makes that current.
// One reading alone may catch a file half written, or a ConfigMap half swapped.
func (m *manager) load(ctx context.Context) (changed bool, err error) {
	files := readFiles(m.dir)
	for settled := false; !settled; {
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(m.settle):
		}
		again := readFiles(m.dir)
		files, settled = again, slices.Equal(files, again)
	}
	old := m.folder.Load()
	if old != nil && slices.Equal(old.files, files) {
		return false, nil
	}
	f, log := parseFolder(m.dir, files), klog.FromContext(ctx)
	m.folder.Store(f)
	log.Info("Read the folder", "files", len(files), "objects", len(f.manifests), "id", m.id)
	for _, skipped := range f.modeless {
		log.Info("Skipped an object whose label "+modeLabel+" is not Reconcile or EnsureExists", "manifest", skipped.source)
	}
	return true, nil
}

// queueAll queues what the folder defines and what may need pruning. It logs what
// it cannot read, and returns how many such failures there were.
func (m *manager) queueAll(ctx context.Context, changed bool) (failures int) {
	f, log := m.folder.Load(), klog.FromContext(ctx)
	for _, err := range f.problems {
		log.Error(err, "Skipped a file or folder; nothing is pruned until it is mended")
		failures++
	}
	for _, manifest := range f.manifests {
		m.queue.Add(keyOf(manifest.object))
	}

	for kind, addons := range m.prunable {
		cached, err := addons.List("", nil)
		for _, item := range cached { // If the list is partial, the objects that it lacks are only left unpruned.
			obj := item.(*object)
			switch k := keyOf(obj); {
			case len(f.byKey[k]) > 0:
			case foldersOf(obj).Has(m.id):
				m.queue.Add(k)
			case changed && len(foldersOf(obj)) == 0 && modeOf(obj) == reconcileMode:
				log.Info("Left alone an object that has no manifest here, and no folder's mark", "object", k)
			}
		}
		if errors.Is(err, informer.ErrNotServed) { // The kind's CRD may be on its way.
			log.Info("Nothing to prune of a kind that is not served", "kind", kind)
		} else if err != nil {
			log.Error(err, "Cannot list all that may need pruning", "kind", kind)
			failures++
		}
	}
	return failures
}
