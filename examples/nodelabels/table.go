package main

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A rule makes the secondary label follow the primary.
type rule struct {
	primary, secondary string
	create             bool // add the secondary label if it is missing
}

// A table is rules of which none writes a label that another reads or writes, so
// their order does not matter and one pass settles a Node.
type table []rule

var defaultTable = table{
	{corev1.LabelOSStable, "beta.kubernetes.io/os", true},
	{corev1.LabelArchStable, "beta.kubernetes.io/arch", true},
}

// changes returns the labels that have to be set.
func (t table) changes(labels map[string]string) map[string]string {
	changes := map[string]string{}
	for _, r := range t {
		want, hasPrimary := labels[r.primary]
		got, hasSecondary := labels[r.secondary]
		if hasPrimary && (hasSecondary && got != want || !hasSecondary && r.create) {
			changes[r.secondary] = want
		}
	}
	return changes
}

// add appends a rule, written as "primary=secondary" or "primary=secondary,create".
func (t *table) add(text string) error {
	keys, option, create := strings.Cut(text, ",")
	primary, secondary, ok := strings.Cut(keys, "=")
	if !ok || create && strings.TrimSpace(option) != "create" {
		return errors.New("want primary=secondary or primary=secondary,create")
	}
	r := rule{strings.TrimSpace(primary), strings.TrimSpace(secondary), create}
	for _, key := range []string{r.primary, r.secondary} {
		if problems := validation.IsQualifiedName(key); len(problems) > 0 {
			return fmt.Errorf("%q is not a label key: %s", key, problems[0])
		}
	}
	if r.primary == r.secondary {
		return errors.New("the two keys are the same")
	}
	for _, other := range *t {
		if r.secondary == other.secondary || r.secondary == other.primary || r.primary == other.secondary {
			return fmt.Errorf("it clashes with %s=%s: a secondary key may be in only one rule", other.primary, other.secondary)
		}
	}
	*t = append(*t, r)
	return nil
}
