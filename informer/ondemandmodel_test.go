package informer_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

var demandSeeds = flag.Int("demand-seeds", 80, "how many random histories the OnDemand model test plays")

// A demandModel has keys fetch names on demand, while requests are slow or fail, watches lag or
// expire, and the controller restarts or takes over. Each Fetch must give a state that the name has
// had, no earlier than our last write to it or the last handover. Whenever all is quiet, each key's
// last Fetch must equal what an ordinary informer has.
type demandModel struct {
	*world
	steps  *rand.Rand // is used only by the test's goroutine
	maps   onDemand
	peer   *informer.Informer[configMap]
	q      *queue.Queue[int]
	leader context.Context
	stop   func()

	mu      sync.Mutex
	network *rand.Rand
	history map[string][]string // each name's states, as show words them
	floor   map[string]int      // the earliest of them that may still be shown
	wants   [4][]string         // what each key fetches
	seen    [4][]string         // and what its last run got
	trace   []string
}

var demandNames = []string{"a", "b", "c"}

func TestOnDemandAgreesWithAnInformer(t *testing.T) {
	t.Parallel()
	for seed := range *demandSeeds {
		synctest.Test(t, func(t *testing.T) {
			m := &demandModel{
				world: newWorld(t, ""), steps: rand.New(rand.NewPCG(uint64(seed), 1)), network: rand.New(rand.NewPCG(uint64(seed), 2)),
				history: map[string][]string{}, floor: map[string]int{},
			}
			for _, name := range demandNames {
				m.history[name] = []string{"absent"}
			}
			m.setIntercept(m.delay)
			m.restart()
			for range 4 {
				release := func() {}
				for range 15 {
					release = m.step(release)
					time.Sleep(time.Duration(m.steps.IntN(1<<m.steps.IntN(9))) * time.Millisecond)
				}
				release()
				m.checkAtRest()
			}
			if t.Failed() {
				t.Fatalf("seed %d:\n%s", seed, strings.Join(m.trace, "\n"))
			}
		})
	}
}

func (m *demandModel) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

func (m *demandModel) note(format string, args ...any) {
	m.locked(func() { m.trace = append(m.trace, time.Now().Format("04:05.000 ")+fmt.Sprintf(format, args...)) })
}

// delay makes reads slow on their way there and back, and fails some.
func (m *demandModel) delay(req *http.Request, send sender) (*http.Response, error) {
	if req.Method != http.MethodGet || isWatch(req) || isDiscovery(req) {
		return send()
	}
	var there, back, luck int
	m.locked(func() { there, back, luck = m.network.IntN(30), m.network.IntN(100), m.network.IntN(15) })
	time.Sleep(time.Duration(there) * time.Millisecond)
	defer time.Sleep(time.Duration(back) * time.Millisecond)
	if luck == 0 && isGet(req) {
		return plainText(http.StatusInternalServerError, "bad luck")(req)
	}
	return send()
}

func (m *demandModel) restart() {
	if m.stop != nil {
		m.stop()
	}
	m.reconnect()
	m.maps, m.peer = informer.NewOnDemand[configMap](m.client), informer.New[configMap](m.client)
	m.q = queue.New("q", queue.WithReconciler(m.reconcile), queue.WithWorkers(3))
	for k := range m.wants {
		m.q.Add(k)
	}
	started := make(chan context.Context)
	result, cancel := m.launch(m.q, informer.RunnerFunc(func(ctx context.Context) error {
		started <- ctx
		return nil
	}))
	m.leader, m.stop = <-started, func() {
		cancel()
		m.ok(<-result)
	}
}

func (m *demandModel) reconcile(ctx context.Context, k int) error {
	var wants, seen []string
	m.locked(func() { wants = m.wants[k] })
	for _, name := range wants {
		var floor int
		m.locked(func() { floor = m.floor[name] })
		cm, err := m.maps.Fetch(ctx, key(name))
		if err != nil {
			return err
		}
		got := show(cm, nil)
		m.note("key %d fetches %s: %s", k, name, got)
		m.locked(func() {
			if allowed := m.history[name][floor:]; !slices.Contains(allowed, got) {
				m.Errorf("key %d got %s, want one of %v", k, got, allowed)
			}
		})
		seen = append(seen, got)
	}
	m.locked(func() { m.seen[k] = seen })
	return nil
}

// step does one thing, and returns the function that lets the watches go on.
func (m *demandModel) step(release func()) func() {
	name := demandNames[m.steps.IntN(len(demandNames))]
	switch n := m.steps.IntN(24); {
	case n < 7:
		m.change(name, false)
	case n < 11:
		m.change(name, true)
	case n < 17:
		k, wants := m.steps.IntN(len(m.wants)), []string{name, demandNames[m.steps.IntN(len(demandNames))]}[:m.steps.IntN(3)]
		m.note("key %d wants %v", k, wants)
		m.locked(func() { m.wants[k] = wants })
		m.q.Add(k)
	case n < 19:
		m.note("the watches catch up, and are then held")
		release()
		synctest.Wait()
		return m.HoldWatches()
	case n < 20:
		m.note("the watches catch up")
		release()
		return func() {}
	case n < 22:
		m.note("the watches expire")
		m.ExpireWatches()
	case n < 23:
		m.note("a handover")
		m.ok(run.Refresh(m.leader))
		m.raiseFloors(demandNames...)
	default:
		m.note("a restart")
		m.restart()
		m.raiseFloors(demandNames...)
	}
	return release
}

func (m *demandModel) raiseFloors(names ...string) {
	m.locked(func() {
		for _, name := range names {
			m.floor[name] = len(m.history[name]) - 1
		}
	})
}

// change creates, updates or deletes an object, as the controller or as somebody else.
func (m *demandModel) change(name string, ours bool) {
	past := m.history[name]
	exists, value := past[len(past)-1] != "absent", fmt.Sprint(len(past))
	state := name + "=" + value
	if exists && m.steps.IntN(3) == 0 {
		state = "absent"
	}
	m.locked(func() { m.history[name] = append(past, state) })
	m.note("%s becomes %s; ours: %v", name, state, ours)
	switch {
	case !ours && state == "absent":
		m.remove(name)
	case !ours:
		m.put(name, value)
	case state == "absent":
		m.ok(m.maps.Delete(m.Context(), newMap(name, "")))
	case exists:
		must(m.maps.Patch(m.Context(), newMap(name, ""), types.MergePatchType, fmt.Appendf(nil, `{"data":{"v":%q}}`, value)))
	default:
		must(m.maps.Create(m.Context(), newMap(name, value)))
	}
	if ours {
		m.raiseFloors(name)
	}
}

func (m *demandModel) checkAtRest() {
	time.Sleep(3 * time.Minute)
	m.quiet()
	m.note("at rest")
	m.raiseFloors(demandNames...)
	held := sets.New[string]()
	for k, wants := range m.wants {
		var want []string
		for _, name := range wants {
			want = append(want, show(m.peer.Get(key(name))))
		}
		m.equal(m.seen[k], want)
		held.Insert(want...)
	}
	m.equal([]int{m.client.Snapshot()[0].Objects, m.maps.Retained().Marks}, []int{held.Delete("absent").Len(), 0})
}
