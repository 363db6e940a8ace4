package children

import (
	"hash/maphash"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/flat"
	"github.com/reconq/reconq/internal/write"
)

// A memory has the result of the last Ensure of each name. Most calls find the child and the wanted object as
// they were, and can then return the same result with no JSON made. Its zero value is empty.
//
// Nothing tells a memory that a name is no longer wanted. So it has two generations, and drops the older one
// whenever the newer one has outgrown the cache.
type memory struct {
	mu           sync.Mutex
	newer, older map[types.NamespacedName]verdict
	limit        int // on the size of newer
}

// minGeneration lets a memory outlast the deletion of this many children at once.
const minGeneration = 4096

// A verdict says that one version of a child needs no write for one request.
type verdict struct {
	request
	child write.Precondition // empty if no version is known to be right
	err   error              // says which wanted values the server has dropped

	replicas any // the JSON number that a child had when Recreate deleted it, until its successor is stored
}

// A request stands for the arguments of an Ensure.
type request struct {
	owner        ownerID
	want         uint64 // a digest, or zero if the wanted object cannot be packed
	allowUnknown bool
}

var seed = maphash.MakeSeed()

func digestOf(want api.Object) (digest uint64) {
	flat.With(want, func(packed []byte) { digest = maphash.Bytes(seed, packed) })
	return digest
}

func (m *memory) get(key types.NamespacedName) verdict {
	m.mu.Lock()
	defer m.mu.Unlock()
	if v, ok := m.newer[key]; ok {
		return v
	}
	return m.older[key]
}

// set calls cached for the number of children in the cache, but only when a generation may be full.
func (m *memory) set(key types.NamespacedName, v verdict, cached func() int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.newer) >= m.limit {
		m.limit = max(minGeneration, 2*cached())
	}
	if m.newer == nil || len(m.newer) >= m.limit {
		m.newer, m.older = map[types.NamespacedName]verdict{}, m.newer
	}
	m.newer[flat.Detach(key)] = v
}
