package informer

import "time"

// A Status is one informer's state, for monitoring. It holds no object contents.
type Status struct {
	Resource string // such as "deployments.apps"; several informers may have the same
	Filter   string // a description for people; empty if there is none
	Optional bool
	Synced   bool // Informer.HasSynced
	Absent   bool // It is Optional, and Err says only that it is missing or forbidden.

	Objects     int    // readable
	Unreadable  int    // undecodable, or panicking a filter or transform
	WatchErrors uint64 // failed lists and watches, but not while Absent; informers that share a watch count the same ones
	Err         error  // Informer.Err

	Backlog int // events that wait for its handlers, added up
	// Handler is the file and line where the handler with the oldest call in progress was
	// added, and HandlerTime is the age of that call. They are zero if there is none.
	Handler     string
	HandlerTime time.Duration
}

// Snapshot returns the state of each open informer, in the order of their making.
func (c *Client) Snapshot() []Status {
	var all []Status
	for _, v := range c.caches.Views() {
		all = append(all, Status(v.Status()))
	}
	return all
}
