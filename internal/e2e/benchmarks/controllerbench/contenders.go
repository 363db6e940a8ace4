package main

import (
	"context"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconq/reconq/informer"
)

const workers = 4

type object = informer.Object

// A contender is a library, set up in one way.
type contender struct {
	Name, Library string
	Option        string // "Shared" for reconq, or "stripped" for a peer that drops managedFields
}

var (
	plain            = contender{"reconq", "reconq", ""}
	shared           = contender{"reconq Shared", "reconq", "Shared"}
	clientGo         = contender{"client-go", "client-go", ""}
	clientGoStripped = contender{"client-go stripped", "client-go", "stripped"}
	manager          = contender{"controller-runtime", "controller-runtime", ""}
	managerStripped  = contender{"controller-runtime stripped", "controller-runtime", "stripped"}
	bridged          = contender{"bridge", "bridge", ""}

	everyone = []contender{plain, shared, clientGo, clientGoStripped, manager, managerStripped, bridged}
)

// chosen applies the -contenders flag.
func chosen(all ...contender) []contender {
	filter := regexp.MustCompile(*who)
	return slices.DeleteFunc(slices.Clone(all), func(c contender) bool { return !filter.MatchString(c.Name) })
}

// A controller is what the reconciler needs of a library. Each has one cache,
// with the job's index, one queue and the same number of workers.
type controller struct {
	run    func(context.Context) error
	get    func(context.Context, types.NamespacedName) (object, error) // nil if absent
	update func(context.Context, *corev1.Pod) error
	copies bool // what get returns may be changed

	// Each of calls prepares a call that concerns one of the objects. inRun gives a function
	// the context of a reconcile, and waits for it.
	calls map[string]func(object) timedCall
	inRun func(func(context.Context))
}

type timedCall = func(context.Context) error

type reconcileFunc = func(context.Context, types.NamespacedName) error

var libraries = map[string]func(*rest.Config, job, reconcileFunc) controller{
	"reconq":             onReconq,
	"client-go":          onClientGo,
	"controller-runtime": onControllerRuntime,
	"bridge":             onControllerRuntime,
}

const byNode, byWorkload = "node", "workload"

var indexes = map[string]func(object) []string{
	byNode:     func(obj object) []string { return []string{obj.(*corev1.Pod).Spec.NodeName} },
	byWorkload: func(obj object) []string { return []string{obj.GetGenerateName()} },
}

func keyOf(obj object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func changeNothing(obj object) { obj.SetGenerateName(obj.GetGenerateName()) }

// empty returns an object of the job's Go type.
func (j job) empty() object {
	if j.Unstructured {
		u := new(unstructured.Unstructured)
		u.SetGroupVersionKind(kinds[j.Resource])
		return u
	}
	return must(scheme.Scheme.New(kinds[j.Resource])).(object)
}

func (j job) emptyList() client.ObjectList {
	kind := kinds[j.Resource]
	kind.Kind += "List"
	if j.Unstructured {
		list := new(unstructured.UnstructuredList)
		list.SetGroupVersionKind(kind)
		return list
	}
	return must(scheme.Scheme.New(kind)).(client.ObjectList)
}

func dropData(s *corev1.Secret) *corev1.Secret {
	s.Data = nil
	return s
}

// peerTransform returns a peer's transform, or nil if it needs none.
func peerTransform(j job) func(any) (any, error) {
	if j.Option == "" && !j.Trim {
		return nil
	}
	return func(obj any) (any, error) {
		if o, ok := obj.(object); ok && j.Option == "stripped" {
			o.SetManagedFields(nil)
		}
		if s, ok := obj.(*corev1.Secret); ok && j.Trim {
			dropData(s)
		}
		return obj, nil
	}
}
