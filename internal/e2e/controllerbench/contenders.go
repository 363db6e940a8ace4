package main

import (
	"context"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/informer"
)

const workers = 4

type object = informer.Object

// A contender is a library, set up in one way.
type contender struct {
	Name, Library string
	Option        string // "Shared" or "Compact" for reconq, or "stripped" for a peer that drops managedFields
}

var (
	plain            = contender{"reconq", "reconq", ""}
	shared           = contender{"reconq Shared", "reconq", "Shared"}
	compact          = contender{"reconq Compact", "reconq", "Compact"}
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
// with an index of Pods by node, one queue and the same number of workers.
type controller struct {
	run    func(context.Context) error
	get    func(context.Context, types.NamespacedName) (object, error) // nil if absent
	update func(context.Context, *corev1.Pod) error
	copies bool // what get returns may be changed
}

type reconcileFunc = func(context.Context, types.NamespacedName) error

var libraries = map[string]func(*rest.Config, job, reconcileFunc) controller{
	"reconq":             onReconq,
	"client-go":          onClientGo,
	"controller-runtime": onControllerRuntime,
	"bridge":             onControllerRuntime,
}

func nodeOf(pod *corev1.Pod) []string { return []string{pod.Spec.NodeName} }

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
