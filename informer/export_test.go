package informer

import "github.com/reconq/reconq/internal/cache"

// Retained counts what the informer keeps beside its objects.
func (i *Informer[T]) Retained() cache.Retained { return i.view.Retained() }

// Retained counts what the OnDemand keeps beside its objects.
func (o *OnDemand[T]) Retained() cache.Retained { return o.view.Retained() }
