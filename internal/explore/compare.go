package explore

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconq/reconq/internal/ratelog"
)

const maxDifferences, maxValueLength = 20, 200

// compare returns a line, after a newline, for each way in which got differs from want.
func compare(want, got *state) string {
	wanted, found := want.byTitle(), got.byTitle()
	var lines []string
	for _, title := range keysOfBoth(wanted, found) {
		// Most objects are the same in every byte, and need no closer look.
		if !reflect.DeepEqual(wanted[title], found[title]) {
			lines = append(lines, compareGroup(title, want.allFields(wanted[title]), got.allFields(found[title]))...)
		}
	}
	if len(lines) > maxDifferences {
		lines = append(lines[:maxDifferences], fmt.Sprintf("and %d more", len(lines)-maxDifferences))
	}
	return strings.Join(append([]string{""}, lines...), "\n    ")
}

func (s *state) byTitle() map[string][]*unstructured.Unstructured {
	groups := map[string][]*unstructured.Unstructured{}
	for _, obj := range s.objects {
		title := s.title(obj)
		groups[title] = append(groups[title], obj)
	}
	return groups
}

// allFields returns the fields of each object, in an order that depends on nothing else.
func (s *state) allFields(objects []*unstructured.Unstructured) (all []fields) {
	for _, obj := range objects {
		all = append(all, s.fieldsOf(obj.Object, obj.GetGeneration()))
	}
	slices.SortFunc(all, func(a, b fields) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return all
}

// compareGroup compares the objects that share a title.
func compareGroup(title string, want, got []fields) (lines []string) {
	switch {
	case len(got) == 0:
		return []string{title + " is missing"}
	case len(want) == 0:
		return []string{title + " should not exist"}
	case len(want) != len(got):
		return []string{fmt.Sprintf("%s: there are %d, want %d", title, len(got), len(want))}
	}
	var unmatched []fields
	for _, w := range want {
		if i := slices.IndexFunc(got, func(g fields) bool { return maps.Equal(w, g) }); i >= 0 {
			got = slices.Delete(got, i, i+1)
		} else {
			unmatched = append(unmatched, w)
		}
	}
	for i, w := range unmatched {
		lines = append(lines, compareFields(title, w, got[i])...)
	}
	return lines
}

func compareFields(title string, want, got fields) (lines []string) {
	show := func(value string) string { return ratelog.Clip(cmp.Or(value, "absent"), maxValueLength) }
	for _, at := range keysOfBoth(want, got) {
		switch {
		case want[at] == got[at]:
		case strings.HasPrefix(title, "Secret "):
			lines = append(lines, fmt.Sprintf("%s: %s differs", title, at))
		default:
			lines = append(lines, fmt.Sprintf("%s: %s is %s, want %s", title, at, show(got[at]), show(want[at])))
		}
	}
	return lines
}

// keysOfBoth returns the keys that either map has, in order.
func keysOfBoth[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
