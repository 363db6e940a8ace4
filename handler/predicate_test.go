package handler_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/handler"
)

func TestPredicatesDecideWhichUpdatesPass(t *testing.T) {
	var (
		generation = []handler.Predicate{handler.GenerationChanged}
		labels     = []handler.Predicate{handler.LabelsChanged}
		either     = []handler.Predicate{handler.LabelsChanged, handler.AnnotationsChanged}

		noGeneration = func(p *corev1.Pod) { p.Generation = 0 }
		noVersion    = func(p *corev1.Pod) { p.ResourceVersion = "" }
		emptyLabels  = func(p *corev1.Pod) { p.Labels = map[string]string{} }
		annotated    = func(p *corev1.Pod) { p.Annotations = map[string]string{"note": ""} }
		deleting     = func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }
	)
	for name, c := range map[string]struct {
		when     []handler.Predicate
		from, to *corev1.Pod
		want     bool
	}{
		"a resync, with no predicate":   {nil, pod("a"), pod("a"), true},
		"a label, under generation":     {generation, pod("a"), pod("a", version(2), kept), false},
		"a change with no generation":   {generation, pod("a", noGeneration), pod("a", noGeneration, version(2)), true},
		"a resync with no generation":   {generation, pod("a", noGeneration), pod("a", noGeneration), false},
		"an update from a fake":         {generation, pod("a", noGeneration, noVersion), pod("a", noGeneration, noVersion), true},
		"a label added":                 {labels, pod("a"), pod("a", kept), true},
		"a label removed":               {labels, pod("a", kept), pod("a"), true},
		"no labels, in another form":    {labels, pod("a"), pod("a", emptyLabels), false},
		"an annotation, under labels":   {labels, pod("a"), pod("a", annotated), false},
		"one of two predicates":         {either, pod("a"), pod("a", annotated), true},
		"neither of two":                {either, pod("a"), pod("a", version(2)), false},
		"the start of a deletion":       {labels, pod("a"), pod("a", deleting), true},
		"a later update while deleting": {labels, pod("a", deleting), pod("a", deleting, version(2)), false},
	} {
		t.Run(name, func(t *testing.T) {
			passed := false
			handler.ObjectHandler(func(metav1.Object) { passed = true }, c.when...).OnUpdate(c.from, c.to)
			if passed != c.want {
				t.Errorf("passed: %v, want %v", passed, c.want)
			}
		})
	}
}
