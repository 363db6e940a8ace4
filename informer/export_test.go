package informer

import "github.com/reconq/reconq/internal/cache"

// Retained counts what the informer keeps beside its objects.
func (i *Informer[T]) Retained() cache.Retained { return i.view.Retained() }
