package cache

import (
	"errors"
	"fmt"
	"runtime/debug"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/api"
)

// Package informer documents these.
var (
	ErrUnavailable = errors.New("unavailable")
	ErrIncomplete  = errors.New("incomplete")
)

var (
	errNotSynced    = errors.New("not synced yet")
	errClosed       = errors.New("the informer is closed")
	errRemoved      = errors.New("the handler has been removed")
	errStopped      = errors.New("the client has stopped")
	errNoNamespaces = api.Misusef("a cluster-scoped resource cannot be filtered by namespace")
)

// guard calls a user's function for one object, and logs and returns its panic.
func (s *Source) guard(what string, key types.NamespacedName, f func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%s panicked: %v", what, r)
			s.registry.Group.Probe.Panicked(s.name()+" "+refOf(key).String(), err)
			s.logObject(err, "Panic while handling an object", key, "stack", string(debug.Stack()))
		}
	}()
	f()
	return nil
}

// logObject logs an error that concerns one object, at a bounded rate.
func (s *Source) logObject(err error, message string, key types.NamespacedName, values ...any) {
	values = append([]any{"resource", s.name(), "object", refOf(key)}, values...)
	s.objectLog.Error(s.registry.Group.Context(), err, message, values...)
}

func refOf(key types.NamespacedName) klog.ObjectRef { return klog.KRef(key.Namespace, key.Name) }
