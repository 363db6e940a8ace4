package bridge

import (
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// This file is the only one that uses what controller-runtime and client-go have gained since the
// versions in go.mod. Build tags cannot serve, because no tag says which version a program has.
//
// Go's rule for embedding does the choosing. In a struct that embeds both a library's type and
// fallback, a name means the library's field or method where the library has one, since that lies
// at the lesser depth. Otherwise the name means the stand-in. A method expression on such a struct
// also lets the compiler infer a result type that older versions cannot name.
type fallback struct{ standIns }

type standIns struct {
	SyncPeriod                      *time.Duration
	EnableReadYourWritesConsistency *bool
}

func (standIns) HasSyncedChecker() *countdown           { return nil }
func (standIns) GetEventRecorder(string) silentRecorder { return silentRecorder{} }

func syncPeriodOfConfig(c cache.Config) *time.Duration {
	return struct {
		cache.Config
		fallback
	}{Config: c}.SyncPeriod
}

func syncPeriodOfKind(by cache.ByObject) *time.Duration {
	return struct {
		cache.ByObject
		fallback
	}{ByObject: by}.SyncPeriod
}

// withoutWriteBarrier returns o with EnableReadYourWritesConsistency unset.
func withoutWriteBarrier(o client.CacheOptions) *client.CacheOptions {
	both := struct {
		client.CacheOptions
		fallback
	}{CacheOptions: o}
	both.EnableReadYourWritesConsistency = nil
	return &both.CacheOptions
}

// A checker has the method HasSyncedChecker, whose result is of client-go's type C.
type checker[C any] struct{ done *countdown }

func (c checker[C]) HasSyncedChecker() C { return any(c.done).(C) }

type checkedInformer[C any] struct {
	*kindInformer
	checker[C]
}

type checkedRegistration[C any] struct {
	*registration
	checker[C]
}

type anyRegistration struct {
	toolscache.ResourceEventHandlerRegistration
	fallback
}

func asInformer(i *kindInformer) cache.Informer {
	return checkInformer(i, anyRegistration.HasSyncedChecker)
}

func checkInformer[C any](i *kindInformer, _ func(anyRegistration) C) checkedInformer[C] {
	return checkedInformer[C]{i, checker[C]{i.filled}}
}

func asRegistration(r *registration) toolscache.ResourceEventHandlerRegistration {
	return checkRegistration(r, anyRegistration.HasSyncedChecker)
}

func checkRegistration[C any](r *registration, _ func(anyRegistration) C) checkedRegistration[C] {
	return checkedRegistration[C]{r, checker[C]{r.synced}}
}

type anyManager struct {
	manager.Manager
	fallback
}

func withSilentRecorders(mgr manager.Manager) manager.Manager {
	return silence(mgr, anyManager.GetEventRecorder)
}

func silence[R any](mgr manager.Manager, _ func(anyManager, string) R) shadowManager[R] {
	return shadowManager[R]{mgr}
}
