package reconq

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/queue/monitor"
)

const (
	objectsShown  = 5  // for each field
	failuresShown = 50 // for each queue
)

// A shadowReport is what a shadow run found. It needs no lock, since a Client reports one change
// at a time, and the rest is done after it has stopped.
type shadowReport struct {
	changes  map[string]map[string]sets.Set[string] // objects, by resource and then by verb and field
	failures []string
	runs     uint64
}

func newShadowReport() *shadowReport {
	return &shadowReport{changes: map[string]map[string]sets.Set[string]{}}
}

func (r *shadowReport) addChange(c informer.Change) {
	if r.changes[c.Resource] == nil {
		r.changes[c.Resource] = map[string]sets.Set[string]{}
	}
	objects, fields := r.changes[c.Resource], c.Fields
	if len(fields) == 0 {
		fields = []string{""}
	}
	for _, field := range fields {
		what := strings.TrimSpace(c.Verb + " " + field)
		if objects[what] == nil {
			objects[what] = sets.New[string]()
		}
		objects[what].Insert(cache.NamespacedNameAsObjectName(c.Key).String())
	}
}

// addQueue notes the keys whose last run failed.
func (r *shadowReport) addQueue(q monitor.Queue) {
	runs := meter.Read(q).Runs
	for i := range runs {
		r.runs += runs[i].Count
	}
	s := q.Search("", math.MaxInt)
	var failures []string
	for _, k := range s.Keys {
		if k.LastError != "" {
			failures = append(failures, fmt.Sprintf("%s %s: %s", s.Name, strings.TrimPrefix(k.Key, "/"), strings.ReplaceAll(k.LastError, "\n", "; ")))
		}
	}
	slices.Sort(failures)
	shown := min(len(failures), failuresShown)
	r.failures = append(r.failures, failures[:shown]...)

	// A snapshot holds only so many keys, and a queue soon forgets those that it gave up on.
	total := max(len(failures), s.Retrying+int(runs[meter.GaveUp].Count+runs[meter.Permanent].Count))
	if total > shown {
		r.failures = append(r.failures, fmt.Sprintf("%s: %d more", s.Name, total-shown))
	}
}

func (r *shadowReport) hasFindings() bool { return len(r.changes)+len(r.failures) > 0 }

func (r *shadowReport) String() string {
	if !r.hasFindings() {
		return fmt.Sprintf("Nothing would change, and no key failed. Reconciles: %d\n", r.runs)
	}
	var b strings.Builder
	for _, resource := range slices.Sorted(maps.Keys(r.changes)) {
		fmt.Fprintln(&b, resource)
		for _, what := range slices.Sorted(maps.Keys(r.changes[resource])) {
			objects := sets.List(r.changes[resource][what])
			fmt.Fprintf(&b, "  %s: %s", what, strings.Join(objects[:min(len(objects), objectsShown)], ", "))
			if len(objects) > objectsShown {
				fmt.Fprintf(&b, " and %d more", len(objects)-objectsShown)
			}
			fmt.Fprintln(&b)
		}
	}
	if len(r.failures) > 0 {
		fmt.Fprintf(&b, "keys that failed\n  %s\n", strings.Join(r.failures, "\n  "))
	}
	return b.String()
}
