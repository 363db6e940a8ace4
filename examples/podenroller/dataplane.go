package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A dataPlane holds the enrolled Pods of one node, and outlives the agent. List may
// be called at any time, and the others one at a time. A call that fails is retried.
type dataPlane interface {
	// List returns what is enrolled.
	List(context.Context) (enrolments, error)
	// Add enrols a Pod, or brings its addresses up to date. An earlier Pod of the
	// same name has been removed by then.
	Add(context.Context, enrolment) error
	// Remove takes out a Pod that List returned.
	Remove(context.Context, enrolment) error
}

// A shadowPlane is for -shadow, whose dry runs spare only the cluster. It changes nothing.
type shadowPlane struct{ dataPlane }

func (shadowPlane) Add(context.Context, enrolment) error    { return nil }
func (shadowPlane) Remove(context.Context, enrolment) error { return nil }

type enrolments map[types.NamespacedName]enrolment

// An enrolment is all that is needed to remove a Pod that no longer exists.
type enrolment struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	IPs       []string  `json:"ips,omitempty"`
}

func enrolmentOf(pod *corev1.Pod) enrolment {
	e := enrolment{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	for _, address := range pod.Status.PodIPs {
		e.IPs = append(e.IPs, address.IP)
	}
	return e
}

func (e enrolment) key() types.NamespacedName {
	return types.NamespacedName{Namespace: e.Namespace, Name: e.Name}
}
