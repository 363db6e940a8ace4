package cache

import (
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/run"
)

// This file makes a Mailbox an event.Origin, through which a queue can ask about the handler that feeds it.

// Replay implements event.Origin.
func (m *Mailbox) Replay(ctx context.Context) {
	source := m.view.source
	var replayed atomic.Bool
	source.change(func() { m.replayLocked(&replayed) })
	source.registry.await(ctx, func() bool { return replayed.Load() || m.Removed() })
}

// Removed implements event.Origin.
func (m *Mailbox) Removed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.closed
}

// Absent implements event.Origin.
func (m *Mailbox) Absent(fetched run.Topic) (types.NamespacedName, bool) {
	v := m.view
	t, ok := fetched.(*topic)
	if !ok || t.owner != &v.topics {
		return types.NamespacedName{}, false
	}
	key, isObject := t.object()
	return key, isObject && !m.Removed() && v.isAbsent(key)
}
