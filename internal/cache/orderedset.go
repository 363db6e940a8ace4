package cache

import "github.com/reconq/reconq/internal/shrink"

// An orderedSet holds pointers in the order in which they were added. Adding and removing take constant time
// on average. The zero value is empty.
type orderedSet[T any] struct {
	items  []*T // has nil where an item has been removed
	places shrink.Map[*T, int]
}

func (s *orderedSet[T]) add(item *T) {
	s.places.Set(item, len(s.items))
	s.items = append(s.items, item)
}

// remove does nothing if the set lacks the item.
func (s *orderedSet[T]) remove(item *T) {
	place, ok := s.places.Lookup(item)
	if !ok {
		return
	}
	s.items[place] = nil
	s.places.Delete(item)
	if s.places.Len() <= len(s.items)/2 {
		var dense orderedSet[T]
		for item := range s.all {
			dense.add(item)
		}
		*s = dense
	}
}

// all yields the items in order. The set must not change meanwhile.
func (s *orderedSet[T]) all(yield func(*T) bool) {
	for _, item := range s.items {
		if item != nil && !yield(item) {
			return
		}
	}
}
