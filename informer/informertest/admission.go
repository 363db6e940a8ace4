package informertest

import (
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq/internal/apiserver"
)

// An Admission is a create or an update that is about to be stored, whichever verb asked for it.
type Admission struct {
	Resource    schema.GroupVersionResource
	Subresource string
	DryRun      bool
	// Object is the whole object, also in a write to its scale. Old is nil for a create. Both are the
	// callee's own copies. CRD is nil for a kind that has none. It is shared, and must not be changed.
	Object, Old, CRD *unstructured.Unstructured
}

// WithMutation plays a mutating webhook. mutate is called for every create and update, those of
// [WithFiles] and [WithObjects] included. It sees the defaulted object, and may change it. The result
// is defaulted and pruned again, split at the status, and checked against the schema.
//
// An error from k8s.io/apimachinery/pkg/api/errors is the request's answer, and any other error is a
// 403. Mutations are called in the order of their options. A mutation may send requests to the
// cluster. It must be safe for concurrent use, and is called again if the object changes meanwhile.
func WithMutation(mutate func(Admission) error) Option {
	return func(c *config) { c.Mutations = append(c.Mutations, c.hook("WithMutation", mutate)) }
}

// WithValidation plays a validating webhook. check is called as [WithMutation]'s function is, but
// after all mutations and the server's own checks, with the object as it would be stored. A change
// that check makes is lost.
func WithValidation(check func(Admission) error) Option {
	return func(c *config) {
		c.Validations = append(c.Validations, c.hook("WithValidation", check))
		c.evaluatesRules = c.evaluatesRules || isFromCEL(check)
	}
}

func (c *config) hook(option string, f func(Admission) error) func(apiserver.Admission) error {
	if f == nil {
		c.nilOption = option
	}
	return func(a apiserver.Admission) error { return f(Admission(a)) }
}

const celPackage = "github.com/reconq/reconq/informer/informertest/cel"

// isFromCEL reports whether check comes from package cel. It looks at the function's name, because package
// cel is in another module and uses only this package's public API.
func isFromCEL(check func(Admission) error) bool {
	return check != nil && strings.HasPrefix(runtime.FuncForPC(reflect.ValueOf(check).Pointer()).Name(), celPackage+".")
}

// warnOfRules returns a function that says, at its first call, that a CRD's rules go unchecked.
func warnOfRules(t testing.TB) func(crd string) {
	var once sync.Once
	return func(crd string) {
		once.Do(func() {
			t.Logf("informertest: the CRD %s has CEL rules, which are not evaluated without the option cel.WithRules, from %s", crd, celPackage)
		})
	}
}
