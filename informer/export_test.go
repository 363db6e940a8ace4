package informer

// Bookkeeping counts what an informer remembers of its client's own writes.
func (i *Informer[T]) Bookkeeping() (n int) {
	i.source.mu.Lock()
	defer i.source.mu.Unlock()
	for _, f := range i.source.feeds {
		n += len(f.ahead.m) + len(f.deleted.m)
	}
	return n
}

// Subscriptions counts the objects and the shelves of lists that have subscribers.
func (i *Informer[T]) Subscriptions() int {
	s := &i.subscriptions
	s.objects.mu.Lock()
	defer s.objects.mu.Unlock()
	s.lists.mu.Lock()
	defer s.lists.mu.Unlock()
	return len(s.objects.byQuery.m) + len(s.lists.shelves.m)
}

// Subscriptions counts the keys that have subscribers.
func (x *Index[T, K]) Subscriptions() int {
	x.topics.mu.Lock()
	defer x.topics.mu.Unlock()
	return len(x.topics.byQuery.m)
}

// Sources counts the caches that are open.
func (c *Client) Sources() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.sources)
}

// IsPacked reports whether every object is held encoded.
func (i *Informer[T]) IsPacked() bool {
	i.mu.RLock()
	defer i.mu.RUnlock()
	for e := range i.objects.in("") {
		if _, ok := e.body.(*packed[T]); !ok {
			return false
		}
	}
	return true
}
