package informer_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

var seeds = flag.Int("seeds", 12, "how many random histories the model test plays")

// The model plays our writes and other people's against held, cut and expired
// watches, late responses and changing namespaces. It keeps each name's true
// history, and every read must be a state from it that is no earlier than the last
// read or our last write.
type model struct {
	*world
	*rand.Rand
	history map[string][]configMap // nil where the name was absent
	views   []*view
	writer  *informer.Writer[configMap]
	set     *informer.Namespaces
	inB     bool // whether namespace b is chosen; a always is
	serial  int
	trace   []string

	release  func()        // of held watches
	listGate chan struct{} // closed to let held lists arrive
	gateMu   sync.Mutex
	late     func() // runs between a write and its response
}

var modelNames = []string{"a/x", "a/y", "b/x"}

// A view is one informer, and what the model knows of it.
type view struct {
	*informer.Informer[configMap]
	name      string
	matches   func(configMap) bool
	followsB  bool
	position  map[string]int // in the history
	index     *informer.Index[configMap, string]
	mu        sync.Mutex
	replayed  map[string]string // from its events
	gone      map[types.UID]bool
	lastFetch map[string]string // by query
}

func TestRandomHistories(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		mode := []string{"streamed,default", "listed,shared", "listed,default", "streamed,shared"}[seed%4]
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := &model{world: newWorld(t, mode), Rand: rand.New(rand.NewPCG(uint64(seed), 0)), history: map[string][]configMap{}}
				m.play()
			})
		})
	}
}

func (m *model) play() {
	defer func() {
		if m.resume(); m.Failed() {
			m.Log(strings.Join(m.trace, "\n"))
		}
	}()
	q := m.build()
	for range 4 {
		for range 60 {
			m.step()
			if m.IntN(2) == 0 {
				synctest.Wait()
			}
			if m.checkReads(); m.Failed() {
				return
			}
		}
		m.resume()
		time.Sleep(time.Minute)
		m.checkQuiet()
	}
	for _, v := range m.views {
		for _, query := range v.queries() {
			q.Cancel(query)
		}
	}
	time.Sleep(15 * time.Minute)
	for _, v := range m.views {
		m.equal(fmt.Sprint(v.name, v.Retained().Marks, v.Retained().Topics), fmt.Sprint(v.name, 0, 0))
	}
}

type query struct {
	view *view
	what string
}

func (v *view) queries() (all []query) {
	for _, what := range append([]string{"list", "index"}, modelNames...) {
		all = append(all, query{v, what})
	}
	return all
}

func (q query) fetch(ctx context.Context) string {
	switch q.what {
	case "list":
		return showAll(q.view.FetchList(ctx, "", labels.SelectorFromSet(labels.Set{"k": "in"})))
	case "index":
		return showAll(q.view.index.Fetch(ctx, "in"))
	}
	return show(q.view.Fetch(ctx, key(q.what)))
}

func (m *model) build() *queue.Queue[query] {
	m.writer, m.set = informer.NewWriter[configMap](m.client), informer.NewNamespaces("a")
	m.setIntercept(m.delay)
	m.enrol("a", true)
	for _, name := range modelNames {
		m.history[name] = []configMap{nil}
	}
	q := queue.New("q", queue.WithReconciler(func(ctx context.Context, q query) error {
		got := q.fetch(ctx)
		q.view.mu.Lock()
		defer q.view.mu.Unlock()
		q.view.lastFetch[q.what] = got
		return nil
	}))
	all := func(configMap) bool { return true }
	in := func(cm configMap) bool { return cm.Labels["k"] == "in" }
	add := func(name string, f filter, matches func(configMap) bool) {
		v := &view{
			Informer: watch(m.world, f), name: name, matches: matches, followsB: f.Namespaces != nil,
			position: map[string]int{}, replayed: map[string]string{}, gone: map[types.UID]bool{}, lastFetch: map[string]string{},
		}
		v.index = informer.NewIndex(v.Informer, func(cm configMap) []string { return []string{cm.Labels["k"]} })
		v.AddEventHandler(handler.Events(func(e handler.Event[configMap]) { m.replay(v, e) }))
		for _, query := range v.queries() {
			q.Add(query)
		}
		m.views = append(m.views, v)
	}
	add("all", filter{}, all)
	add("selector", filter{LabelSelector: "k=in"}, in)
	add("filter", filter{ObjectFilter: in}, in)
	add("transform", filter{ObjectFilter: in, Transform: func(cm configMap) configMap { return cm }}, in)
	add("named namespaces", filter{Namespaces: m.set}, all)
	add("selected namespaces", filter{Namespaces: informer.SelectNamespaces(m.client, enrolled)}, all)
	m.start(q)
	return q
}

// delay holds back the responses to lists and writes.
func (m *model) delay(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
	resp, err := send()
	if req.Method != http.MethodGet {
		if late := m.late; late != nil {
			m.late = nil
			late()
		}
	} else if strings.HasSuffix(req.URL.Path, "/configmaps") {
		m.gateMu.Lock()
		gate := m.listGate
		m.gateMu.Unlock()
		if gate != nil {
			<-gate
		}
	}
	return resp, err
}

func (m *model) resume() {
	if m.release != nil {
		m.release()
		m.release = nil
	}
	m.holdLists(false)
}

func (m *model) holdLists(hold bool) {
	m.gateMu.Lock()
	defer m.gateMu.Unlock()
	if m.listGate != nil {
		close(m.listGate)
	}
	if m.listGate = nil; hold {
		m.listGate = make(chan struct{})
	}
}

func (m *model) note(format string, args ...any) {
	m.trace = append(m.trace, fmt.Sprintf(format, args...))
}

func (m *model) step() {
	name := modelNames[m.IntN(len(modelNames))]
	switch n := m.IntN(24); {
	case n < 8:
		m.ownWrite(name)
	case n < 14:
		m.foreignWrite(name)
	case n < 16 && m.release == nil:
		m.note("hold watches")
		m.release = m.HoldWatches()
	case n < 17:
		m.note("resume")
		m.resume()
	case n < 18:
		m.note("cut")
		m.CutWatches()
	case n < 20:
		hold := m.IntN(2) == 0
		m.note("expire, holding lists: %v", hold)
		m.holdLists(hold)
		m.ExpireWatches()
		time.Sleep(40 * time.Second)
	case n < 22:
		m.inB = !m.inB
		m.note("namespace b: %v", m.inB)
		m.enrol("b", m.inB)
		m.set.Set([]string{"a", "b"}[:map[bool]int{false: 1, true: 2}[m.inB]]...)
	default:
		m.note("sleep")
		time.Sleep(time.Duration(m.IntN(70)) * time.Second)
	}
}

func (m *model) current(name string) configMap { return m.history[name][len(m.history[name])-1] }

// record appends the server's present state to a name's history, and returns its place.
func (m *model) record(who, name string) int {
	cm := must(m.writer.GetLive(m.Context(), key(name)))
	m.history[name] = append(m.history[name], cm)
	if m.note("%s %s: #%d %s", who, name, len(m.history[name])-1, show(cm, nil)); cm != nil {
		m.trace[len(m.trace)-1] += fmt.Sprint(" ", cm.Labels, " version ", cm.ResourceVersion)
	}
	return len(m.history[name]) - 1
}

func (m *model) nextState() (value, label string) {
	m.serial++
	return fmt.Sprint(m.serial), []string{"k=in", "k=in", "k=out"}[m.IntN(3)]
}

func (m *model) foreignWrite(name string) {
	if m.current(name) != nil && m.IntN(3) == 0 {
		m.remove(name)
	} else {
		value, label := m.nextState()
		m.put(name, value, label)
	}
	m.record("they write", name)
}

func (m *model) ownWrite(name string) {
	var place int
	m.late = func() {
		place = m.record("we write", name)
		for m.IntN(4) == 0 { // before we hear back
			if m.IntN(2) == 0 {
				m.foreignWrite(name)
			} else {
				m.ownWrite(name)
			}
			synctest.Wait()
		}
	}
	value, label := m.nextState()
	ctx, current, next := m.Context(), m.current(name), newMap(name, value, label)
	switch {
	case current == nil:
		must(m.writer.Create(ctx, next))
	case m.IntN(3) == 0:
		m.ok(m.writer.Delete(ctx, current))
	default:
		must(m.writer.Modify(ctx, current, func(cm configMap) { cm.Data, cm.Labels = next.Data, next.Labels }))
	}
	m.note("#%d returns", place)
	for _, v := range m.views {
		v.position[name] = max(v.position[name], place)
	}
	m.checkReads()
}

func (v *view) shows(state configMap) string {
	if state == nil || !v.matches(state) {
		return "absent"
	}
	return show(state, nil)
}

func (m *model) checkReads() {
	for _, v := range m.views {
		for name, history := range m.history {
			got := show(v.Get(key(name)))
			if v.followsB && name == "b/x" && (got == "absent" || got == "unavailable") {
				continue
			}
			ahead := slices.IndexFunc(history[v.position[name]:], func(state configMap) bool { return v.shows(state) == got })
			if ahead < 0 {
				m.Errorf("%s shows %s as %s, which is not #%d or later", v.name, name, got, v.position[name])
				return
			}
			v.position[name] += ahead
		}
	}
}

func (m *model) replay(v *view, e handler.Event[configMap]) {
	v.mu.Lock()
	defer v.mu.Unlock()
	obj := e.New
	if e.Type == handler.Deleted {
		obj = e.Old
	}
	had, ok := v.replayed[short(obj)]
	if ok == (e.Type == handler.Added) || ok && had != show(e.Old, nil) || had == show(e.New, nil) {
		m.Errorf("%s: %s does not follow from %q", v.name, showEvent(e), had)
	}
	if v.gone[obj.UID] {
		m.Errorf("%s: %s follows the news that it is gone", v.name, showEvent(e))
	}
	v.gone[obj.UID] = e.Reason == handler.Gone
	if delete(v.replayed, short(obj)); e.Type != handler.Deleted {
		v.replayed[short(obj)] = show(obj, nil)
	}
}

func (m *model) checkQuiet() {
	m.quiet()
	for _, v := range m.views {
		var want []string
		for _, name := range modelNames {
			if state := v.shows(m.current(name)); state != "absent" && (name != "b/x" || m.inB || !v.followsB) {
				want = append(want, state)
			}
		}
		v.mu.Lock()
		m.equal(v.name+": "+showAll(v.List("", nil)), v.name+": "+strings.Join(want, " "))
		m.equal(slices.Sorted(maps.Values(v.replayed)), want)
		for _, q := range v.queries() {
			m.equal(v.name+": "+v.lastFetch[q.what], v.name+": "+q.fetch(m.Context()))
		}
		v.mu.Unlock()
	}
}
