package main

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

var customVersion = schema.GroupVersion{Group: "example.com", Version: "v1"}

// kinds has the kind of each resource that a controller can be given.
var kinds = map[string]schema.GroupVersionKind{
	"pods":       corev1.SchemeGroupVersion.WithKind("Pod"),
	"secrets":    corev1.SchemeGroupVersion.WithKind("Secret"),
	"configmaps": corev1.SchemeGroupVersion.WithKind("ConfigMap"),
	"workloads":  customVersion.WithKind("Workload"),
	"routers":    customVersion.WithKind("Router"),
}

func init() {
	scheme.Scheme.AddKnownTypes(customVersion, new(Workload), new(Router))
	scheme.Scheme.AddKnownTypeWithName(customVersion.WithKind("WorkloadList"), new(listOf[Workload]))
	scheme.Scheme.AddKnownTypeWithName(customVersion.WithKind("RouterList"), new(listOf[Router]))
	metav1.AddToGroupVersion(scheme.Scheme, customVersion)
}

type listOf[T any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

func (l *listOf[T]) DeepCopyObject() runtime.Object {
	c := &listOf[T]{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		c.Items = append(c.Items, *any(any(&l.Items[i]).(runtime.Object).DeepCopyObject()).(*T))
	}
	return c
}

// A Workload is a custom resource with a Pod's fields. It has no protobuf on the wire.
type Workload corev1.Pod

// DeepCopyObject implements runtime.Object.
func (w *Workload) DeepCopyObject() runtime.Object { return (*Workload)((*corev1.Pod)(w).DeepCopy()) }

func (m *podMaker) workloads(count int) dataset {
	return newDataset("workloads", count, func(n int) object { return (*Workload)(m.pod(uniform, n)) })
}

// A Router is a custom resource that is unlike a Pod. Its structs are small and full, it has
// many numbers and maps, and no two Routers have much in common.
type Router struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Routes []route `json:"routes"`
	} `json:"spec"`
}

type route struct {
	Host     string             `json:"host"`
	Ports    []int32            `json:"ports,omitempty"`
	Headers  map[string]string  `json:"headers,omitempty"`
	Backends map[string]backend `json:"backends,omitempty"`
	Retries  *int32             `json:"retries,omitempty"`
}

type backend struct {
	Weight float64 `json:"weight"`
	Secure bool    `json:"secure,omitempty"`
}

// DeepCopyObject does what a generated method would.
func (r *Router) DeepCopyObject() runtime.Object {
	c := *r
	r.DeepCopyInto(&c.ObjectMeta)
	c.Spec.Routes = slices.Clone(r.Spec.Routes)
	for i := range c.Spec.Routes {
		route := &c.Spec.Routes[i]
		route.Ports, route.Headers, route.Backends = slices.Clone(route.Ports), maps.Clone(route.Headers), maps.Clone(route.Backends)
		if route.Retries != nil {
			route.Retries = new(*route.Retries)
		}
	}
	return &c
}

// routers returns Routers with a number of routes. The first route has only a host, and each
// other takes about 200 bytes of JSON.
func routers(count, routes int) dataset {
	return newDataset("routers", count, func(n int) object {
		r := seeded(7, n)
		router := &Router{ObjectMeta: r.metadata(n)}
		router.Spec.Routes = []route{{Host: r.words(".", 1)}}
		for range routes - 1 {
			next := route{Host: r.words(".", 3), Ports: []int32{443, 1024 + r.Int32N(9000)}, Backends: map[string]backend{}, Retries: new(r.Int32N(5))}
			next.Headers = map[string]string{"x-" + r.words("-", 1): r.value()}
			for i := range 1 + r.IntN(3) {
				next.Backends[fmt.Sprint(r.words("-", 1), "-", i)] = backend{Weight: float64(r.IntN(100)) / 100, Secure: r.IntN(2) == 0}
			}
			router.Spec.Routes = append(router.Spec.Routes, next)
		}
		return router
	})
}
