package cache

import (
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconq/reconq/internal/api"
)

// A Config describes one View.
type Config struct {
	Spec
	Description string // of the filter, for people

	// SelectNamespaces, unless it is nil, shows only the objects in the namespaces that
	// it matches.
	SelectNamespaces labels.Selector

	// Either function may be nil. Each is given a private copy of the object.
	Filter    func(api.Object) bool
	Transform func(api.Object) api.Object

	// Err is a mistake that the caller has found. The View then never works, and says why.
	Err error
}

// A Spec is what two Views must agree on to share a Source.
type Spec struct {
	Target api.Target
	Type   api.Type

	Namespace, LabelSelector, FieldSelector string
	// Namespaces, unless it is nil, calls for a watch in each of them.
	Namespaces *NamespaceSet
	// IfNamespaced makes a cluster-scoped resource ignore Namespaces, and not fail. The set must
	// then never change.
	IfNamespaced bool

	// OnDemand holds only the objects that keys subscribe to. It excludes selectors and filters.
	OnDemand bool

	Optional, KeepManagedFields bool
	Holding                     Holding
}

// A Holding is the way in which a Source holds its objects.
type Holding uint8

// The holdings.
const (
	Packed    Holding = iota // as compressed bytes, and decoded for each reader
	Shared                   // decoded, and given to every reader
	namesOnly                // not at all
)

func (c Config) validate() error {
	if c.Err != nil {
		return c.Err
	}
	if c.Namespace != "" {
		if err := ValidateNamespace(c.Namespace); err != nil {
			return err
		}
	}
	if c.SelectNamespaces != nil {
		if err := CheckPrintable(c.SelectNamespaces); err != nil {
			return fmt.Errorf("the selector of namespaces: %w", err)
		}
	}
	_, err := parseSelectors(c.Spec)
	return err
}

// ValidateNamespace returns an error if no namespace can have the name.
func ValidateNamespace(name string) error {
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return api.Misusef("namespace %q: %s", name, problems[0])
	}
	return nil
}
