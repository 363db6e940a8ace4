package main

import (
	"context"
	"time"

	"go.uber.org/atomic"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/handler"
)

// eventCounts counts the events of the node's Pods by type. A reconciler could not:
// the queue merges events, and gives it only a key.
type eventCounts struct {
	added, updated, deleted atomic.Uint64
}

func (c *eventCounts) count(event handler.Event[*corev1.Pod]) {
	switch event.Type {
	case handler.Added:
		c.added.Inc()
	case handler.Updated:
		c.updated.Inc()
	case handler.Deleted:
		c.deleted.Inc()
	}
}

// Run logs the counts each minute, and once more when ctx ends.
func (c *eventCounts) Run(ctx context.Context) error {
	for running := true; running; {
		select {
		case <-ctx.Done():
			running = false
		case <-time.After(time.Minute):
		}
		klog.FromContext(ctx).Info("Pod events so far", "added", c.added.Load(), "updated", c.updated.Load(), "deleted", c.deleted.Load())
	}
	return nil
}
