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
	clearSystemFields(obj)
	obj, err := s.mutate(req, nil, obj)
	if err != nil {
		return nil, err
	}
	if err := req.checkRights(nil, obj); err != nil {
		return nil, err
	}
	clearSystemFields(obj) // A mutation cannot set them either.
	if res.has(hasGeneration) {
		obj.SetGeneration(1)
	}
	if res.status && !res.is(nodes) { // A kubelet registers its Node with a status.
		copyField(obj, res.blank(), "status")
	}
	obj = recordUpdate(req, res.blank(), obj)

	at, err := s.prepareNew(req, obj)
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

func clearSystemFields(obj *object) {
	obj.SetUID("")
	obj.SetCreationTimestamp(metav1.Time{})
	obj.SetDeletionTimestamp(nil)
	obj.SetDeletionGracePeriodSeconds(nil)
}

func (s *store) seed(seed seed) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	req := &request{res: seed.res}
	obj, err := s.mutate(req, nil, seed.obj)
	if err != nil {
		return err
	}
	at, err := s.prepareNew(req, obj)
	if err != nil {
		return err
	}
	s.commit(at, obj)
	s.runControllers()
	return nil
}

// prepareNew fills in the fields that a server gives a new object. It also checks that obj is valid and that
// its name is free.
func (s *store) prepareNew(req *request, obj *object) (ref, error) {
	res, t := req.res, s.table(req.res)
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
	taken := at.get() != nil
	if !taken { // A create that is refused uses up no repeatable UID.
		if err := s.complete(at, obj); err != nil {
			return ref{}, err
		}
	}
	if err := s.validate(req, nil, obj); err != nil {
		return ref{}, err
	}
	if taken || at.get() != nil {
		return ref{}, apierrors.NewAlreadyExists(res.GroupResource(), obj.GetName())
	}
	return at, nil
}

// complete gives a new object the system fields that it lacks.
func (s *store) complete(at ref, obj *object) error {
	res := at.table.res
	if obj.GetUID() == "" {
		obj.SetUID(s.ids.uid(obj))
	} else if other, taken := s.live[obj.GetUID()]; taken && other.table == at.table {
		return fmt.Errorf("%s has the same UID as %s", at.key, other.key)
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
	return nil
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
