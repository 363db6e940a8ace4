package main

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The operator's keys in a Gateway's metadata.
const (
	finalizer        = "reconq.example.com/gateway-teardown"
	ignoreAnnotation = "reconq.example.com/ignore-reconcile"
	shardLabel       = "reconq.example.com/shard"
)

var gatewayKind = schema.GroupVersionKind{Group: "reconq.example.com", Version: "v1alpha1", Kind: "Gateway"}

// newScheme registers Gateway. Informers need no list type and no generated client.
func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(gatewayKind, &Gateway{})
	return scheme
}

// A Gateway asks for a proxy. crd.yaml describes its fields.
type Gateway struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   GatewaySpec   `json:"spec"`
	Status GatewayStatus `json:"status,omitzero"`
}

// GatewaySpec is what the user wants.
type GatewaySpec struct {
	Image              string             `json:"image"`
	Replicas           *int32             `json:"replicas,omitempty"`
	Ports              []int32            `json:"ports,omitempty"`
	ServiceType        corev1.ServiceType `json:"serviceType,omitempty"`
	ServiceAccountName string             `json:"serviceAccountName,omitempty"`
}

// GatewayStatus is what the operator last saw.
type GatewayStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// DeepCopyObject returns a copy that shares no memory with g.
func (g *Gateway) DeepCopyObject() runtime.Object {
	out := *g
	g.DeepCopyInto(&out.ObjectMeta)
	if g.Spec.Replicas != nil {
		out.Spec.Replicas = new(*g.Spec.Replicas)
	}
	out.Spec.Ports = slices.Clone(g.Spec.Ports)
	out.Status.Conditions = slices.Clone(g.Status.Conditions)
	return &out
}
