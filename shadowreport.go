package reconq

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue/monitor"
)

const (
	namesShown    = 5  // on one line
	failuresShown = 50 // for each queue
)

// A shadowReport is what a shadow run found. It is safe for concurrent use.
type shadowReport struct {
	mu      sync.Mutex
	queues  []monitor.Queue    // that have started
	changes map[string]section // by resource
	untried section
}

// A section has a line for each label, such as "patch spec.replicas", with the names that it applies to.
type section map[string]sets.Set[string]

func (s section) add(label, name string) {
	if s[label] == nil {
		s[label] = sets.New[string]()
	}
	s[label].Insert(name)
}

func (s section) lines() (lines []string) {
	for _, label := range slices.Sorted(maps.Keys(s)) {
		names := sets.List(s[label])
		line := label + ": " + strings.Join(names[:min(len(names), namesShown)], ", ")
		if len(names) > namesShown {
			line += fmt.Sprintf(" and %d more", len(names)-namesShown)
		}
		lines = append(lines, line)
	}
	return lines
}

func newShadowReport() *shadowReport {
	return &shadowReport{changes: map[string]section{}, untried: section{}}
}

func (r *shadowReport) addQueue(runner run.Runner) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if q, ok := runner.(monitor.Queue); ok && !slices.Contains(r.queues, q) {
		meter.Read(q) // This turns on the count of its runs.
		r.queues = append(r.queues, q)
	}
}

func (r *shadowReport) startedQueues() []monitor.Queue {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.queues)
}

func (r *shadowReport) addWrite(w run.SkippedWrite) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changes[w.Resource] == nil {
		r.changes[w.Resource] = section{}
	}
	objects, name := r.changes[w.Resource], cache.NamespacedNameAsObjectName(w.Key).String()
	if len(w.Fields) == 0 {
		objects.add(w.Verb, name)
	}
	for _, field := range w.Fields {
		objects.add(w.Verb+" "+field, name)
	}
}

func (r *shadowReport) addKey(k run.SkippedKey) { r.addUntried("keys of "+k.Queue, k.Key) }

func (r *shadowReport) addTask(t run.SkippedTask) {
	r.addUntried("the task "+t.Name+" of "+t.Queue, t.Key)
}

// addInformers notes the objects that no reconciler could see.
func (r *shadowReport) addInformers(informers []informer.Status) {
	for _, s := range informers {
		switch label := "objects of " + s.Resource; {
		case s.Unreadable > 0:
			r.addUntried(label, fmt.Sprintf("%d that cannot be read, which the log names", s.Unreadable))
		case !s.Synced && !s.Absent:
			r.addUntried(label, "all, because they have not been listed")
		}
	}
}

func (r *shadowReport) addUntried(label, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.untried.add(label, strings.TrimPrefix(name, "/"))
}

// finish returns the report's text, once the queues have stopped.
func (r *shadowReport) finish() (text string, isClean bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var b strings.Builder
	write := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&b, "%s\n  %s\n", title, strings.Join(lines, "\n  "))
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(r.changes)) {
		write(resource, r.changes[resource].lines())
	}
	var failures []string
	var runs uint64
	for _, q := range r.queues {
		failures = append(failures, failuresOf(q)...)
		for _, byOutcome := range meter.Read(q).Runs {
			runs += byOutcome.Count
		}
	}
	write("keys that failed", failures)
	write("not tried", r.untried.lines())
	if b.Len() == 0 {
		return fmt.Sprintf("Nothing would change, and no key failed. Reconciles: %d\n", runs), true
	}
	return b.String(), false
}

// failuresOf describes the keys whose last run failed.
func failuresOf(q monitor.Queue) (lines []string) {
	s := q.Search("", math.MaxInt)
	for _, k := range s.Keys {
		if k.LastError != "" {
			lines = append(lines, fmt.Sprintf("%s %s: %s", s.Name, strings.TrimPrefix(k.Key, "/"), strings.ReplaceAll(k.LastError, "\n", "; ")))
		}
	}
	slices.Sort(lines)

	// A snapshot holds only so many keys, and a queue soon forgets those that it gave up on.
	runs := meter.Read(q).Runs
	total := max(len(lines), s.Retrying+int(runs[meter.GaveUp].Count+runs[meter.Permanent].Count))
	if lines = lines[:min(len(lines), failuresShown)]; total > len(lines) {
		lines = append(lines, fmt.Sprintf("%s: %d more", s.Name, total-len(lines)))
	}
	return lines
}
