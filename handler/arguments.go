package handler

import "fmt"

// need panics if a required argument is missing or a predicate is nil. A panic when the adapter is made is
// easier to trace than a panic at its first event.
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
