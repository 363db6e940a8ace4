package apiserver

import (
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	subApproval = "approval"
	subBinding  = "binding"
	subEviction = "eviction"
	subScale    = "scale"
	subStatus   = "status"
	subToken    = "token"
)

var (
	subresources = []string{subApproval, subBinding, subEviction, subScale, subStatus, subToken}

	// subresourceKinds has the subresources whose kind is not their resource's.
	subresourceKinds = map[string]schema.GroupVersionKind{
		subBinding:  corev1.SchemeGroupVersion.WithKind("Binding"),
		subEviction: policyv1.SchemeGroupVersion.WithKind("Eviction"),
		subScale:    autoscalingv1.SchemeGroupVersion.WithKind("Scale"),
		subToken:    authenticationv1.SchemeGroupVersion.WithKind("TokenRequest"),
	}
)

// verbs returns what can be done to the resource or one of its subresources.
func (r *resource) verbs(subresource string) []string {
	switch {
	case subresource == "" && r.has(notStored),
		r.is(pods) && slices.Contains([]string{subBinding, subEviction}, subresource),
		r.is(serviceAccounts) && subresource == subToken:
		return []string{verbCreate}
	case subresource == "" && r.is(namespaces):
		return []string{verbCreate, verbDelete, verbGet, verbList, verbPatch, verbUpdate, verbWatch}
	case subresource == "":
		return []string{verbCreate, verbDelete, verbDeleteCollection, verbGet, verbList, verbPatch, verbUpdate, verbWatch}
	case subresource == subStatus && r.status, subresource == subApproval && r.is(csrs), subresource == subScale && r.scale != nil:
		return []string{verbGet, verbPatch, verbUpdate}
	default:
		return nil
	}
}

// content describes the objects that requests to a subresource send and receive.
// For most, and for "", that is the resource itself.
func (r *resource) content(subresource string) *resource {
	kind, ok := subresourceKinds[subresource]
	if !ok {
		return r
	}
	return &resource{GroupVersionResource: r.GroupVersionResource, kind: kind, namespaced: r.namespaced, typed: true}
}
