package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/write"
)

// An owner is the object whose children a call is about.
type owner struct {
	api.Object
	id ownerID
}

// An ownerID is an owner's UID. A fake clientset gives objects no UID, so there it is the kind and the name.
type ownerID struct {
	uid        types.UID
	kind, name string
}

func idOf(ref *metav1.OwnerReference) ownerID {
	if ref.UID != "" {
		return ownerID{uid: ref.UID}
	}
	return ownerID{kind: ref.Kind, name: ref.Name}
}

var errNoUID = api.Misusef("the owner has no UID: pass an object that was read from the server")

func (s *Set) ownerOf(ctx context.Context, obj api.Object) (owner, error) {
	if api.IsNil(obj) {
		return owner{}, errNoUID
	}
	if uid := obj.GetUID(); uid != "" {
		return owner{Object: obj, id: ownerID{uid: uid}}, nil
	}
	resource, err := s.Client.Conn.Resolve(ctx, s.Target)
	if err != nil || !s.Client.Caches.Known(s.Type, resource, api.KeyOf(obj)).Unversioned {
		return owner{}, errNoUID
	}
	kind, err := s.Client.KindOf(obj)
	return owner{Object: obj, id: ownerID{kind: kind.Kind, name: obj.GetName()}}, err
}

// mayOwn reports whether the garbage collector would find the owner from a child in the namespace.
func (o owner) mayOwn(namespace string) bool {
	return o.GetNamespace() == "" || o.GetNamespace() == namespace
}

func (o owner) controls(obj api.Object) bool {
	ref := metav1.GetControllerOfNoCopy(obj)
	return ref != nil && idOf(ref) == o.id && o.mayOwn(obj.GetNamespace())
}

func (o owner) isOrphaning() bool {
	return o.GetDeletionTimestamp() != nil && slices.Contains(o.GetFinalizers(), metav1.FinalizerOrphanDependents)
}

// withOwner returns a copy of the references, in which the child's owner is the controller.
func (c *child) withOwner(refs []metav1.OwnerReference) []metav1.OwnerReference {
	others := slices.DeleteFunc(slices.Clone(refs), func(ref metav1.OwnerReference) bool { return idOf(&ref) == c.owner.id })
	return append(others, *metav1.NewControllerRef(c.owner, c.ownerKind))
}

func (c *child) ownerName() string { return c.ownerKind.Kind + " " + c.owner.GetName() }

var errOwnerGone = errors.New("the owner has been deleted, or is being deleted")

// confirmOwner returns an error unless this cluster has the owner, and is not deleting it. The garbage collector
// would delete the child of any other owner, and Ensure would then create that child again and again.
//
// A cache that holds the owner is proof enough if trustCache. Otherwise the server is asked.
func (c *child) confirmOwner(ctx context.Context, trustCache bool) error {
	read := write.Call{Client: c.Client, Type: api.MetadataType, Verb: write.Getting, Key: api.KeyOf(c.owner)}
	_, err := read.Run(ctx, c.ownerKind, func(read *write.Call) (api.Object, error) {
		isCached := slices.Contains(c.Caches.Known(read.Type, read.Resource, read.Key).UIDs, c.owner.GetUID())
		if isCached && trustCache {
			return nil, nil
		}
		live, err := read.Get(ctx)
		switch isAbsent := apierrors.IsNotFound(err) || err == nil && live.GetUID() != c.owner.GetUID(); {
		case isAbsent && !isCached:
			return nil, fmt.Errorf("this cluster does not have the owner, %s: it has been deleted, or was read from another cluster", c.ownerName())
		case isAbsent || err == nil && live.GetDeletionTimestamp() != nil:
			return nil, c.Conflict(errOwnerGone) // The owner's watch will soon say so too.
		}
		return nil, read.Explain(err)
	})
	return err
}
