package cache

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/store"
)

// NewControllerIndex indexes the View's objects by the key that the function gives for their controller
// references. It decodes only metadata, so an object whose rest cannot be decoded is still under its own
// key, and makes no other key's lookup incomplete.
func (v *View) NewControllerIndex(keyOf func(*metav1.OwnerReference) any) *Index {
	return v.addIndex(&Index{metadataKeys: func(e *store.Entry) []any {
		var ref *metav1.OwnerReference
		switch body := e.Body.(type) {
		case unreadableBody:
			ref = body.controller
		case event.MetadataSource:
			ref = metav1.GetControllerOfNoCopy(body.Metadata())
		}
		if ref == nil {
			return nil
		}
		return []any{keyOf(ref)}
	}})
}
