package handler

import "fmt"

// need panics when an adapter is made, which is easier to trace than at its first event.
func need(given bool, adapter, what string, when []Predicate) {
	if !given {
		panic(fmt.Sprintf("handler: %s needs %s, not nil", adapter, what))
	}
	for i, predicate := range when {
		if predicate == nil {
			panic(fmt.Sprintf("handler: predicate %d of %s is nil", i+1, adapter))
		}
	}
}
