package informer

// A Status is one informer's state, for monitoring. It holds no object contents.
type Status struct {
	Resource string // such as "deployments.apps"; several informers may have the same
	Filter   string // a description for people; empty if there is none
	Optional bool
	Synced   bool // Informer.HasSynced

	Objects     int    // readable
	Unreadable  int    // undecodable, or panicking a filter or transform
	WatchErrors uint64 // failed lists and watches; informers that share a watch count the same ones
	Err         error  // Informer.Err
}

// Snapshot returns the state of each open informer, in the order of their making.
func (c *Client) Snapshot() []Status {
	var all []Status
	for _, m := range c.members() {
		all = append(all, m.status())
	}
	return all
}

func (i *Informer[T]) status() Status {
	s := Status{
		Resource: i.source.name.Load(), Filter: i.filter, Optional: i.source.optional,
		Synced: i.HasSynced(), WatchErrors: i.source.failures.Load(), Err: i.Err(),
	}
	i.mu.RLock()
	defer i.mu.RUnlock()
	s.Objects, s.Unreadable = i.objects.size, i.bad.size
	for e := range i.bad.in("") {
		if i.objects.get(e.key) != nil {
			s.Objects--
		}
	}
	return s
}
