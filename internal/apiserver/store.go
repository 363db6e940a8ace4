package apiserver

import (
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// A store is the backend that follows a real server's rules. It answers one
// request at a time, and then does all that a cluster's own controllers would do
// in consequence, before the next. Only a request that waits for a hook can be overtaken.
type store struct {
	*journal
	catalog *catalog
	hooks   Hooks

	// Guarded by journal.mu.
	todo       []ref // the objects that runControllers must look at
	queued     map[ref]bool
	live       map[types.UID]ref
	everSeen   map[types.UID]key // every object that has been stored, deleted ones too
	dependents map[types.UID]map[ref]bool
	defined    map[string]int64 // the generation at which each CRD is served
	rbac       *policy          // built when it is needed, and dropped when an RBAC object changes
}

// A ref names an object of any resource.
type ref struct {
	table *table
	key   key
}

func (r ref) get() *object { return r.table.objects[r.key] }

func newStore(c *catalog, j *journal, hooks Hooks) *store {
	return &store{
		journal:    j,
		catalog:    c,
		hooks:      hooks,
		queued:     map[ref]bool{},
		live:       map[types.UID]ref{},
		everSeen:   map[types.UID]key{},
		dependents: map[types.UID]map[ref]bool{},
		defined:    map[string]int64{},
	}
}

func (s *store) flush() {}
func (s *store) close() {}

func (s *store) policy() (_ *policy, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rbac == nil {
		s.rbac, err = newPolicy(func(res *resource) ([]*object, error) {
			return selector{labels: labels.Everything(), fields: fields.Everything()}.pick(s.table(res).objects), nil
		})
	}
	return s.rbac, err
}

// checkSupported refuses a request that the store cannot carry out.
func (s *store) checkSupported(req *request) error {
	res := req.res
	switch allowed := res.verbs(req.subresource); {
	case s.catalog.lookup(res.GroupVersionResource) == nil: // The resource's CRD has just gone.
		return errNoPage
	case res.has(notStored):
		return unsupported(res.GroupResource().String())
	case allowed == nil && !res.typed:
		return apierrors.NewNotFound(res.GroupResource(), req.name)
	case allowed == nil && slices.Contains(subresources, req.subresource):
		return errNoResource
	case allowed == nil:
		return unsupported("the subresource " + res.Resource + "/" + req.subresource)
	case !slices.Contains(allowed, req.verb):
		return apierrors.NewMethodNotSupported(res.GroupResource(), req.verb)
	default:
		return nil
	}
}

func (s *store) watch(req *request, w *watcher) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkSupported(req); err != nil {
		return err
	}
	return w.start()
}

func (s *store) do(req *request) (runtime.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.runControllers()
	for range maxAdmissions {
		req.recorded = false
		if answer, err := s.attempt(req); !errors.Is(err, errOvertaken) {
			return answer, err
		}
	}
	return nil, conflict(req.res, req.name, "%v %d times", errOvertaken, maxAdmissions)
}

// maxAdmissions ends a request whose hook changes the object each time that it is called.
const maxAdmissions = 100

func (s *store) attempt(req *request) (runtime.Object, error) {
	if err := s.checkSupported(req); err != nil {
		return nil, err
	}
	old := s.table(req.res).objects[req.key()]
	if old != nil {
		old = req.res.view(old)
	}
	switch {
	case req.verb == verbDeleteCollection:
		return s.deleteCollection(req)
	case req.verb == verbCreate && req.subresource == "":
		return s.create(req, editable(req.body))
	case old == nil && req.subresource == "" && req.verb == verbUpdate && req.res.has(createsOnUpdate):
		return s.create(req, editable(req.body))
	case old == nil && (req.subresource != "" || req.patchType != types.ApplyYAMLPatchType):
		return nil, apierrors.NewNotFound(req.res.GroupResource(), req.name)
	case req.subresource == subScale:
		return s.scale(req, old)
	case req.subresource == subToken:
		return issueToken(req, old)
	case req.subresource == subBinding:
		return s.bind(req, old)
	case req.subresource == subEviction:
		return s.evict(req, old)
	case req.patchType == types.ApplyYAMLPatchType:
		return s.apply(req, old)
	case req.verb == verbGet:
		return old, nil
	case req.verb == verbUpdate:
		return s.update(req, old, editable(req.body))
	case req.verb == verbPatch:
		return s.patch(req, old)
	default:
		return s.delete(req, old)
	}
}

// commit stores obj, or deletes if it is nil, and notes what may follow from it.
func (s *store) commit(at ref, obj *object) {
	if s.opaque && obj != nil { // Beside a fake clientset, the journal sets no versions.
		obj.SetResourceVersion(s.formatVersion(s.version + 1))
	}
	c := s.record(at.table, at.key, obj)
	s.trackOwners(at, c)
	if at.table.res.Group == roles.Group {
		s.rbac = nil
	}
	if obj != nil {
		s.enqueue(at)
		return
	}
	if at.table.res.is(crds) {
		s.undefine(c.before)
	}
	for _, container := range s.containers(at.table.res, at.key) {
		s.enqueue(container)
	}
}

func (s *store) enqueue(at ref) {
	if !s.queued[at] {
		s.queued[at] = true
		s.todo = append(s.todo, at)
	}
}

// runControllers works until nothing more follows. Each controller looks at the
// object afresh, since the one before may have changed or removed it.
func (s *store) runControllers() {
	for len(s.todo) > 0 {
		at := s.todo[0]
		s.todo = s.todo[1:]
		delete(s.queued, at)
		for _, control := range []func(ref, *object){s.define, s.empty, s.releaseDependents, s.collect} {
			if obj := at.get(); obj != nil {
				control(at, obj)
			}
		}
	}
}
