package main

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// A bundleFile follows the certificates in a file while it runs.
//
// It polls. Notifications are tied to an inode, so they miss a symlink that is
// swapped in another folder, a folder that is replaced, and a network's changes.
type bundleFile struct {
	path      string
	period    time.Duration
	listeners []func()
	current   atomic.Pointer[[]byte]
}

// onChange has f called after each new bundle, the first included. Call it before Run.
func (b *bundleFile) onChange(f func()) { b.listeners = append(b.listeners, f) }

// bundle returns the last good bundle, or nil if this Run has yet to read one.
func (b *bundleFile) bundle() []byte {
	if current := b.current.Load(); current != nil {
		return *current
	}
	return nil
}

func (b *bundleFile) Run(ctx context.Context) error {
	defer b.current.Store(nil) // The bundle may be long out of date by the next term as leader.
	log := klog.FromContext(ctx)
	var reported string
	wait.UntilWithContext(ctx, func(context.Context) {
		bundle, err := readBundle(b.path)
		if err != nil {
			if err.Error() != reported {
				log.Error(err, "Ignoring an invalid CA bundle")
			}
			reported = err.Error()
			return
		}
		reported = ""
		if !bytes.Equal(bundle, b.bundle()) {
			log.Info("Read a new CA bundle", "certificates", bytes.Count(bundle, []byte("-----BEGIN")))
			b.current.Store(&bundle)
			for _, f := range b.listeners {
				f()
			}
		}
	}, b.period)
	return nil
}
