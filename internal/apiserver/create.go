package apiserver

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func (s *store) create(req *request, obj *object) (*object, error) {
	res := req.res
	if req.verb == verbCreate && obj.GetResourceVersion() != "" && !req.dryRun() {
		return nil, errors.New("resourceVersion should not be set on objects to be created")
	}
	if err := req.checkRights(nil, obj); err != nil {
		return nil, err
	}
	obj.SetUID("")
	obj.SetCreationTimestamp(metav1.Time{})
	obj.SetDeletionTimestamp(nil)
	obj.SetDeletionGracePeriodSeconds(nil)
	if res.has(hasGeneration) {
		obj.SetGeneration(1)
	}
	if res.status && !res.is(nodes) { // a kubelet registers its Node with a status
		copyField(obj, res.blank(), "status")
	}
	obj = recordUpdate(req, res.blank(), obj)

	at, err := s.prepareNew(res, obj)
	if err != nil {
		return nil, err
	}
	req.name, req.created = at.key.Name, true
	if err := s.refuseIfEmptying(res, at.key); err != nil {
		return nil, err
	}
	if !req.dryRun() {
		s.commit(at, obj)
	}
	return res.view(obj), nil
}

func (s *store) seed(seed seed) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	res, obj := seed.res, seed.obj
	at, err := s.prepareNew(res, obj)
	if err != nil {
		return err
	}
	s.commit(at, obj)
	s.runControllers()
	return nil
}

// prepareNew fills in what obj lacks of what a server gives a new object, and
// checks that it is valid and that its place is free.
func (s *store) prepareNew(res *resource, obj *object) (ref, error) {
	t := s.table(res)
	if obj.GetGenerateName() != "" && obj.GetName() == "" {
		for obj.GetName() == "" || t.objects[keyOf(obj)] != nil {
			obj.SetName(generateName(&s.ids, obj))
		}
	}
	if err := prepareKind(res, obj); err != nil {
		return ref{}, err
	}
	if err := res.check(nil, obj); err != nil {
		return ref{}, err
	}
	at := ref{table: t, key: keyOf(obj)}
	if at.get() != nil {
		return ref{}, apierrors.NewAlreadyExists(res.GroupResource(), obj.GetName())
	}

	if obj.GetUID() == "" {
		obj.SetUID(s.ids.uid(obj))
	} else if other, taken := s.live[obj.GetUID()]; taken && other.table == t {
		return ref{}, fmt.Errorf("%s has the same UID as %s", at.key, other.key)
	}
	if created := obj.GetCreationTimestamp(); created.IsZero() {
		obj.SetCreationTimestamp(metav1.Now())
	}
	if res.has(hasGeneration) && obj.GetGeneration() == 0 {
		obj.SetGeneration(1)
	}
	if phase := firstPhases[res.GroupResource()]; phase != "" && get[string](obj.Object, "status", "phase") == "" {
		setIn(obj, "status", "phase", phase)
	}
	return at, nil
}

func generateName(ids *identities, obj *object) string {
	prefix := obj.GetGenerateName()
	return prefix[:min(len(prefix), validation.DNS1123LabelMaxLength-suffixLength)] + ids.suffix(obj)
}

// blank returns an object of the resource with nothing set.
func (r *resource) blank() *object {
	if typed, err := builtInScheme().New(r.kind); err == nil {
		if obj, err := toObject(typed, r.kind); err == nil {
			return obj
		}
	}
	obj := &object{}
	obj.SetGroupVersionKind(r.kind)
	return obj
}
