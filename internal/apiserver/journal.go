package apiserver

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq/internal/probe"
)

// history is how many changes to a resource can always be replayed.
const history = 1000

// A journal has the objects, their recent changes and the open watches.
type journal struct {
	probe          *probe.Probe
	ids            identities
	closed         atomic.Bool
	lastingWatches atomic.Bool // set by Server.LetWatchesLast
	// opaque is set over a fake clientset: versions are not numbers, and
	// objects do not carry them.
	opaque bool

	// mu guards the rest, and the state of the store and of every watcher.
	// Nothing blocks while it is held.
	mu      sync.Mutex
	version uint64 // the version of the latest change to any table
	tables  map[schema.GroupVersionResource]*table
	holds   map[*resourceSet]struct{}
}

// A table is the part of the journal for one resource.
type table struct {
	res      *resource // any one of the resource's versions
	objects  map[key]*object
	changes  []change // every change after the version oldest, in order
	oldest   uint64
	watchers map[*watcher]struct{}
}

// A change is a create if before is nil, and a delete if after is.
type change struct {
	version       uint64
	key           key
	before, after *object
}

func newJournal() *journal {
	return &journal{
		probe:   &probe.Probe{},
		version: 1,
		tables:  map[schema.GroupVersionResource]*table{},
		holds:   map[*resourceSet]struct{}{},
	}
}

func (j *journal) table(res *resource) *table {
	t := j.tables[res.storage()]
	if t == nil {
		t = &table{res: res, objects: map[key]*object{}, watchers: map[*watcher]struct{}{}}
		j.tables[res.storage()] = t
	}
	return t
}

// record stores obj, or deletes if it is nil, and tells the watchers. It sets the
// version of obj, which must not change afterwards.
func (j *journal) record(t *table, k key, obj *object) change {
	j.version++
	c := change{version: j.version, key: k, before: t.objects[k], after: obj}
	if obj == nil {
		delete(t.objects, k)
	} else {
		j.stamp(obj, j.version)
		t.objects[k] = obj
	}
	if len(t.changes) == 2*history {
		t.oldest = t.changes[history-1].version
		t.changes = slices.Delete(t.changes, 0, history)
	}
	t.changes = append(t.changes, c)
	for w := range t.watchers {
		w.observe(c)
	}
	return c
}

func (j *journal) stamp(obj *object, version uint64) {
	if !j.opaque {
		obj.SetResourceVersion(j.formatVersion(version))
	}
}

// since returns the changes after a version.
func (t *table) since(version uint64) ([]change, error) {
	if version < t.oldest {
		return nil, tooOld(version, t.oldest)
	}
	i := len(t.changes)
	for i > 0 && t.changes[i-1].version > version {
		i--
	}
	return t.changes[i:], nil
}

// selectAt returns the objects that matched at a version, in order.
func (t *table) selectAt(version uint64, s selector) ([]*object, error) {
	later, err := t.since(version)
	if err != nil {
		return nil, err
	}
	then := maps.Clone(t.objects)
	for _, c := range slices.Backward(later) {
		then[c.key] = c.before
	}
	return s.pick(then), nil
}

const opaquePrefix = "fake-"

func (j *journal) formatVersion(version uint64) string {
	if j.opaque {
		return opaquePrefix + strconv.FormatUint(version, 10)
	}
	return strconv.FormatUint(version, 10)
}

// parseVersion returns 0 for "" and "0", which both leave the choice to the server.
func (j *journal) parseVersion(text string) (uint64, error) {
	if j.opaque {
		// Any other version is one that the user put on an object.
		digits, ours := strings.CutPrefix(text, opaquePrefix)
		if !ours {
			return 0, nil
		}
		text = digits
	}
	if text == "" {
		return 0, nil
	}
	version, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, badRequest("invalid resource version %q", text)
	}
	return version, nil
}

func (j *journal) close() {
	j.closed.Store(true)
	j.eachWatcher(nil, (*watcher).cut)
}
