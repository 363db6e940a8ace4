// Package cel makes a test cluster evaluate the CEL rules (x-kubernetes-validations) of its CRDs.
//
//	cluster := informertest.NewCluster(t, informertest.WithFiles("config/crd"), cel.WithRules())
//
// It is a module of its own, so that reconq does not depend on k8s.io/apiserver.
package cel

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	limits "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/utils/lru"

	"github.com/reconq/reconq/informer/informertest"
)

// WithRules refuses, with a real server's 422, a custom object that breaks a rule of its CRD. It uses
// the server's own validator, so transition rules, optionalOldSelf, message expressions, ratcheting
// and the limits on a request's cost all work. The CEL functions are those of the program's
// k8s.io/apiserver.
//
// A process compiles each schema's rules once, at the first write that needs them. A rule that does
// not compile fails that write, whereas a real server refuses the CRD. A rule's estimated cost is not checked.
func WithRules() informertest.Option { return informertest.WithValidation(check) }

func check(a informertest.Admission) error {
	if a.CRD == nil {
		return nil
	}
	r, err := rulesOf(a.CRD, a.Resource.Version)
	if err != nil {
		return apierrors.NewInternalError(fmt.Errorf("the rules of the CRD %s cannot be evaluated: %w", a.CRD.GetName(), err))
	}
	if r.validator == nil {
		return nil
	}
	var old any
	var options []cel.Option
	if a.Old != nil {
		old = a.Old.Object
		options = append(options, cel.WithRatcheting(common.NewCorrelatedObject(a.Object.Object, old, &model.Structural{Structural: r.schema})))
	}
	errs, _ := r.validator.Validate(context.Background(), nil, r.schema, a.Object.Object, old, limits.RuntimeCELCostBudget, options...)
	if len(errs) > 0 {
		return apierrors.NewInvalid(a.Object.GroupVersionKind().GroupKind(), a.Object.GetName(), errs)
	}
	return nil
}

// rules are the compiled rules of one version of a CRD. They never change, so clusters share them.
type rules struct {
	schema    *schema.Structural
	validator *cel.Validator // nil if there are no rules
}

// A compilation compiles one schema's rules at its first call.
type compilation = func() (rules, error)

// A crdVersion is a version of one cluster's CRD, which the cluster replaces and never changes.
type crdVersion struct {
	crd     *unstructured.Unstructured
	version string
}

var (
	mu sync.Mutex
	// A schema's compilation is found by the schema's hash in a new cluster, and by its crdVersion after
	// that, since a large schema takes longer to hash than an object takes to check.
	byHash, byVersion = lru.New(1024), lru.New(256)
)

func rulesOf(crd *unstructured.Unstructured, version string) (rules, error) {
	if c, ok := byVersion.Get(crdVersion{crd, version}); ok {
		return c.(compilation)()
	}
	data, err := json.Marshal(schemaOf(crd, version))
	if err != nil {
		return rules{}, err
	}
	c := compilationOf(data)
	byVersion.Add(crdVersion{crd, version}, c)
	return c()
}

func compilationOf(data []byte) compilation {
	hash := sha256.Sum256(data)
	mu.Lock()
	defer mu.Unlock()
	if c, ok := byHash.Get(hash); ok {
		return c.(compilation)
	}
	c := sync.OnceValues(func() (rules, error) { return compile(data) })
	byHash.Add(hash, c)
	return c
}

// schemaOf returns the openAPIV3Schema of a version, or nil.
func schemaOf(crd *unstructured.Unstructured, version string) any {
	field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	versions, _ := field.([]any)
	for _, v := range versions {
		if v, _ := v.(map[string]any); v["name"] == version {
			found, _, _ := unstructured.NestedFieldNoCopy(v, "schema", "openAPIV3Schema")
			return found
		}
	}
	return nil
}

func compile(data []byte) (rules, error) {
	var given apiextensionsv1.JSONSchemaProps
	if err := json.Unmarshal(data, &given); err != nil {
		return rules{}, err
	}
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&given, &internal, nil); err != nil {
		return rules{}, err
	}
	s, err := schema.NewStructural(&internal)
	if err != nil {
		return rules{}, err
	}
	return rules{schema: s, validator: cel.NewValidator(s, true, limits.PerCallLimit)}, nil
}
