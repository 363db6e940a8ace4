package listwatch

import (
	"time"

	"github.com/reconq/reconq/internal/api"
)

// A Sink takes what a Loop reads. Its methods are called one at a time, and nothing
// more is read until they return. Objects' bytes are valid only during the call.
type Sink interface {
	// Resolved is given the resource before each list or resumed watch. An error is a failure.
	Resolved(*api.Resource) error

	// BeginList starts a list, in place of any that has not ended. If latest is true, the list
	// holds every write that has returned. Otherwise it is no older than Newest.
	BeginList(latest bool)
	Item(api.Raw) error
	// EndList completes the list. Earlier failures are over, except for ErrCannotWatch.
	EndList(version string)

	// Watching says that a watch works, so that all earlier failures are over.
	Watching()
	// Event returns the version of the object that was added, changed or deleted.
	Event(object api.Raw, deleted bool) (version string, err error)
	Bookmark(version string)

	// Failed says why the Sink is not being kept current.
	Failed(error) Recovery

	// Newest returns the highest version that the Sink knows of, and when the Sink learnt it.
	// The version is "" if the Sink has no list, or cannot compare versions.
	Newest() (version string, learnt time.Time)
	// Restored says that the server's versions have gone back. The Sink must lower its Newest.
	Restored()
}

// A Recovery is what a Sink needs after a failure.
type Recovery struct {
	Relist bool          // The Sink has dropped its objects, or the list in progress.
	Within time.Duration // The next attempt must begin within this time, if it is positive.
}
