package write

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/api"
)

// Options holds what package informer's WriteOptions have set. Each is documented there.
type Options struct {
	Subresource, Manager       string
	DryRun, Force, IfUnchanged bool
	OnLatest, AllowUnknown     bool
	Propagation, Recreate      *metav1.DeletionPropagation
	GracePeriod                *int64
}

// A Verb is a kind of call, as messages name it.
type Verb string

// The verbs.
const (
	Getting   Verb = "getting"
	Creating  Verb = "creating"
	Updating  Verb = "updating"
	Patching  Verb = "patching"
	Modifying Verb = "modifying"
	Applying  Verb = "applying"
	Deleting  Verb = "deleting"
	Evicting  Verb = "evicting"
	Ensuring  Verb = "ensuring"
)

// check refuses an option that the verb would ignore.
func (o *Options) check(v Verb) error {
	deletes := v == Deleting || v == Evicting
	isPlain := !deletes && v != Ensuring // Children choose where and as whom they write.
	for _, rule := range []struct {
		name           string
		given, applies bool
	}{
		{"Subresource", o.Subresource != "", isPlain},
		{"FieldManager", o.Manager != "", isPlain},
		{"DryRun", o.DryRun, v != Ensuring},
		{"Recreate", o.Recreate != nil, v == Ensuring},
		{"Force", o.Force, v == Applying},
		{"Propagation", o.Propagation != nil, deletes},
		{"GracePeriod", o.GracePeriod != nil, deletes},
		{"IfUnchanged", o.IfUnchanged, v != Creating && v != Applying && v != Ensuring && !o.OnLatest},
		{"OnLatest", o.OnLatest, v == Modifying},
		{"AllowUnknown", o.AllowUnknown, !deletes},
	} {
		if rule.given && !rule.applies {
			return api.Misusef("the option %s does not apply", rule.name)
		}
	}
	return nil
}
