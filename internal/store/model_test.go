package store_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/store"
)

var seeds = flag.Int("seeds", 2000, "how many random histories the model test plays")

var keys = []types.NamespacedName{{Namespace: "a", Name: "x"}, {Namespace: "a", Name: "y"}, {Namespace: "b", Name: "x"}}

type body struct{ contents string }

func (body) Read() (store.Object, error) { return new(metav1.PartialObjectMetadata), nil }
func (body) Labels() store.Labels        { return nil }
func (body) Err() error                  { return nil }

func sameContents(a, b store.Body) bool { return a == b }

// A revision is one change on the server. Its version is its place in the log.
type revision struct {
	key              types.NamespacedName
	uid              types.UID
	exists, selected bool
}

func (r revision) visible() bool { return r.exists && r.selected }

// A model is a server with a lagging watch, lists that arrive late, and our writes with
// late replies. Whatever the Store shows of a name must be a state that the name has had,
// no earlier than the last that it showed or than our last write that has returned.
type model struct {
	*testing.T
	*rand.Rand
	store store.Store
	log   []revision
	trace []string

	watchAt int      // the last version that the watch has sent, or 0 if there is no watch
	listAt  int      // the version of the list in flight, or 0
	replies []func() // to our writes, which have landed
	now     time.Time

	floor    map[types.NamespacedName]int // the earliest version that may still be shown
	replayed map[types.NamespacedName]*store.Entry
	deleted  map[types.UID]bool // by us
}

func TestRandomHistories(t *testing.T) {
	for seed := range *seeds {
		m := &model{
			T: t, Rand: rand.New(rand.NewPCG(uint64(seed), 0)), log: make([]revision, 2), now: time.Unix(1, 0),
			floor: map[types.NamespacedName]int{}, replayed: map[types.NamespacedName]*store.Entry{}, deleted: map[types.UID]bool{},
		}
		m.store.Selective = seed%2 == 1
		m.store.SameContents = sameContents
		for range 150 {
			m.step()
			m.check()
		}
		m.settle()
		if t.Failed() {
			t.Fatalf("seed %d:\n%s", seed, strings.Join(m.trace, "\n"))
		}
	}
}

func (m *model) note(format string, args ...any) {
	m.trace = append(m.trace, fmt.Sprintf(format, args...))
}

func (m *model) head() int { return len(m.log) - 1 }

// at returns a name's state as of a version, and the version that made it so.
func (m *model) at(key types.NamespacedName, version int) (revision, int) {
	for ; version > 0; version-- {
		if m.log[version].key == key {
			return m.log[version], version
		}
	}
	return revision{key: key}, 0
}

func (m *model) entry(version int) *store.Entry {
	r := m.log[version]
	e := &store.Entry{Key: r.key, UID: r.uid, Version: strconv.Itoa(version)}
	if r.visible() {
		e.Body = body{}
	}
	return e
}

// change creates, updates or deletes an object on the server.
func (m *model) change(who string, key types.NamespacedName) revision {
	r, _ := m.at(key, m.head())
	if !r.exists {
		r.uid = types.UID(fmt.Sprint("u", len(m.log)))
	}
	r.exists = !r.exists || m.IntN(3) > 0
	r.selected = !m.store.Selective || m.IntN(3) > 0
	m.log = append(m.log, r)
	m.note("%d: %s %+v", m.head(), who, r)
	return r
}

func (m *model) step() {
	key := keys[m.IntN(len(keys))]
	switch n := m.IntN(20); {
	case n < 3:
		m.change("they write", key)
	case n < 7:
		m.write(key)
	case n < 11 && len(m.replies) > 0:
		i := m.IntN(len(m.replies))
		m.replies[i]()
		m.replies = slices.Delete(m.replies, i, i+1)
	case n < 16:
		m.receive()
	case n < 18:
		m.beginList()
	case n < 19 && m.watchAt > 0:
		m.note("bookmark at %d", m.watchAt)
		m.store.Bookmark(strconv.Itoa(m.watchAt))
		m.store.Sweep(m.now)
	case m.IntN(5) == 0:
		m.note("drop")
		m.replay(m.store.Empty(0))
		m.watchAt, m.listAt = 0, 0
	}
}

func (m *model) write(key types.NamespacedName) {
	token := m.store.BeginWrite(key)
	_, before := m.at(key, m.head())
	r, version := m.change("we write", key), m.head()
	seen := []string{"", strconv.Itoa(before)}[m.IntN(2)]
	m.replies = append(m.replies, func() {
		m.note("the reply to %d, having seen %q", version, seen)
		if m.store.DetectRestore(token, strconv.Itoa(version), true) {
			m.Error("it took the reply for a restore")
		}
		if r.exists {
			m.replay(m.store.Wrote(m.entry(version)))
			m.floor[key] = max(m.floor[key], version)
			return
		}
		m.replay(m.store.Deleted(token, key, r.uid, seen))
		// Without a version, an earlier object of that name may still come and go.
		if seen != "" {
			m.floor[key] = max(m.floor[key], version)
		}
		m.deleted[r.uid] = true
	})
}

func (m *model) beginList() {
	newest, _ := strconv.Atoi(m.store.Newest())
	latest := newest == 0 || m.IntN(2) == 0
	m.store.BeginList(latest)
	m.watchAt, m.listAt = 0, m.head()
	if !latest {
		m.listAt = newest + m.IntN(m.head()-newest+1)
	}
	m.note("list at %d, latest: %v", m.listAt, latest)
}

// receive takes the list in flight, or the watch's next event.
func (m *model) receive() {
	switch {
	case m.listAt > 0:
		m.note("the list arrives")
		for _, key := range keys {
			if r, version := m.at(key, m.listAt); r.visible() {
				m.store.Item(m.entry(version))
			}
		}
		m.replay(m.store.EndList(strconv.Itoa(m.listAt)))
		m.watchAt, m.listAt = m.listAt, 0
	case m.watchAt > 0 && m.watchAt < m.head():
		m.watchAt++
		m.note("event %d", m.watchAt)
		r := m.log[m.watchAt]
		if was, _ := m.at(r.key, m.watchAt-1); was.visible() || r.visible() {
			m.replay(m.store.Observe(m.entry(m.watchAt), !r.visible()))
		}
	}
}

func (m *model) replay(changes []store.Change) {
	if !slices.IsSortedFunc(changes, func(a, b store.Change) int { return store.CompareKeys(a.Key, b.Key) }) {
		m.Error("the changes are out of order")
	}
	for _, c := range changes {
		was := m.replayed[c.Key]
		if c.Body == nil && was == nil || c.Body != nil && was != nil && was.Version == c.Version {
			m.Errorf("the change %+v changes nothing", c.Entry)
		}
		m.replayed[c.Key] = c.Entry
		if c.Body == nil {
			delete(m.replayed, c.Key)
		}
	}
}

func (m *model) check() {
	for _, key := range keys {
		shown := m.store.Objects().Get(key)
		if shown != m.replayed[key] {
			m.Errorf("%v is %+v, but its changes give %+v", key, shown, m.replayed[key])
		}
		if !m.store.Ready() || m.Failed() {
			continue
		}
		if shown != nil && m.deleted[shown.UID] {
			m.Errorf("%+v is shown, although we have deleted it", shown)
		}
		m.checkOrder(key, shown)
	}
}

func (m *model) checkOrder(key types.NamespacedName, shown *store.Entry) {
	for version := m.floor[key]; version <= m.head(); version++ {
		r, since := m.at(key, version)
		if shown == nil && !r.visible() {
			return
		}
		if shown != nil && r.visible() && shown.Version == strconv.Itoa(since) {
			m.floor[key] = version
			return
		}
	}
	m.Errorf("%v is %+v, which is not its state at %d or later", key, shown, m.floor[key])
}

// settle lets everything arrive. The Store must then equal the server, and keep no marks.
func (m *model) settle() {
	for _, reply := range m.replies {
		reply()
	}
	if m.watchAt == 0 && m.listAt == 0 {
		m.beginList()
	}
	for m.watchAt < m.head() {
		m.receive()
		m.check()
	}
	m.store.Bookmark(strconv.Itoa(m.head()))
	m.store.Sweep(m.now)
	m.store.Sweep(m.now.Add(time.Minute))
	for _, key := range keys {
		_, m.floor[key] = m.at(key, m.head())
	}
	m.check()
	if m.store.Marks() > 0 {
		m.Errorf("%d marks are left", m.store.Marks())
	}
}

func TestAListChangesAnObjectOfTheSameVersionOnlyIfItsContentsDiffer(t *testing.T) {
	s := store.Store{SameContents: sameContents}
	for i, list := range []struct {
		contents string
		changes  int
	}{{"a", 1}, {"a", 0}, {"b", 1}, {"b", 0}} {
		s.BeginList(true)
		s.Item(&store.Entry{Key: keys[0], UID: "u", Version: "5", Body: body{list.contents}})
		if got := len(s.EndList("5")); got != list.changes {
			t.Errorf("list %d made %d changes, want %d", i, got, list.changes)
		}
	}
}

func TestOnlyDecimalVersionsAreCompared(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"10", "9"}: true, {"100000000000000000001", "100000000000000000000"}: true,
		{"9", "10"}: false, {"9", "9"}: false, {"9", ""}: false, {"9", "0"}: false, {"010", "9"}: false, {"fake-10", "9"}: false,
	} {
		if store.After(pair[0], pair[1]) != want {
			t.Errorf("After(%q, %q) is not %v", pair[0], pair[1], want)
		}
	}
}
