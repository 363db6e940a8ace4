package lease

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// An access is what the server's answers have shown of this replica's reach and
// rights. It is safe for concurrent use.
type access struct {
	mu            sync.Mutex
	last          error // It is why the last request failed.
	hasRead       bool
	hasTriedWrite bool
	readRefused   error // It is kept until a read succeeds.
	writeRefused  error // It is kept until a write succeeds.
}

// noteRead records how a read ended. Finding no Lease is a success.
func (a *access) noteRead(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.last = err
	switch {
	case err == nil:
		a.hasRead = true
		a.readRefused = nil
	case apierrors.IsForbidden(err):
		a.readRefused = err
	}
}

// noteWrite records how a write or a dry run ended.
func (a *access) noteWrite(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.last = err
	a.hasTriedWrite = true
	switch {
	case err == nil:
		a.writeRefused = nil
	case apierrors.IsForbidden(err), lacksNamespace(err):
		a.writeRefused = err
	case lostRace(err):
		a.last = nil
	}
}

func (a *access) err() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return cmp.Or(a.last, a.writeRefused)
}

func (a *access) ready() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.readRefused != nil:
		return fmt.Errorf("may not read the Lease: %w", a.readRefused)
	case a.writeRefused != nil:
		return fmt.Errorf("may not write the Lease: %w", a.writeRefused)
	case !a.hasRead && a.last != nil:
		return fmt.Errorf("has not read the Lease yet: %w", a.last)
	case !a.hasRead:
		return errors.New("has not read the Lease yet")
	case !a.hasTriedWrite:
		return errors.New("has not tried to write the Lease yet")
	}
	return nil
}

// lostRace reports whether a write failed only because someone created, changed or
// deleted the Lease first.
func lostRace(err error) bool {
	deleted := apierrors.IsNotFound(err) && !lacksNamespace(err)
	return deleted || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// lacksNamespace reports whether a write failed because the Lease's namespace does
// not exist.
func lacksNamespace(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	details := status.ErrStatus.Details
	return details != nil && details.Kind == "namespaces"
}

// mayHaveLanded reports whether a write that failed could have been stored even so.
func mayHaveLanded(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return !ok || status.ErrStatus.Code/100 != 4
}
