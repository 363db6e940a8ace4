package apiserver

import (
	"slices"
	"strings"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
)

// The resources that have rules of their own.
var (
	budgets         = schema.GroupResource{Group: "policy", Resource: "poddisruptionbudgets"}
	configMaps      = schema.GroupResource{Resource: "configmaps"}
	crds            = schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
	csrs            = schema.GroupResource{Group: "certificates.k8s.io", Resource: "certificatesigningrequests"}
	deployments     = schema.GroupResource{Group: "apps", Resource: "deployments"}
	jobs            = schema.GroupResource{Group: "batch", Resource: "jobs"}
	namespaces      = schema.GroupResource{Resource: "namespaces"}
	nodes           = schema.GroupResource{Resource: "nodes"}
	pods            = schema.GroupResource{Resource: "pods"}
	secrets         = schema.GroupResource{Resource: "secrets"}
	services        = schema.GroupResource{Resource: "services"}
	serviceAccounts = schema.GroupResource{Resource: "serviceaccounts"}

	clusterRoleBindings = rbacv1.Resource("clusterrolebindings")
	clusterRoles        = rbacv1.Resource("clusterroles")
	roleBindings        = rbacv1.Resource("rolebindings")
	roles               = rbacv1.Resource("roles")
)

// The built-in kinds that have no Go type in client-go.
var (
	crdKind        = schema.GroupVersionKind{Group: crds.Group, Version: "v1", Kind: "CustomResourceDefinition"}
	apiServiceKind = schema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"}
)

// traits are the ways in which resources differ that their Go types do not show.
type traits uint

const (
	clusterScoped    traits = 1 << iota
	hasGeneration           // metadata.generation counts changes to the spec
	needsVersion            // an update must carry a resourceVersion
	createsOnUpdate         // an update of a missing object creates it
	returnsDeleted          // a delete answers with the object, not a Status
	orphansByDefault        // a delete leaves dependents unless told otherwise
	notStored               // a create is a question, such as a TokenReview
	scalable                // it has a scale subresource
	extension               // it is built in, but client-go has no Go type for it
	anyName                 // its name need only fit in a URL
	anyFinalizer            // its finalizers need no domain
)

func (t traits) has(trait traits) bool { return t&trait != 0 }

var kindsWith = map[traits][]string{
	clusterScoped: strings.Fields(`CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding
		ClusterTrustBundle ComponentStatus DeviceClass DeviceTaintRule FlowSchema IPAddress IngressClass
		MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node
		PersistentVolume PriorityClass PriorityLevelConfiguration ResourcePoolStatusRequest ResourceSlice
		RuntimeClass SelfSubjectAccessReview SelfSubjectReview SelfSubjectRulesReview ServiceCIDR StorageClass
		StorageVersion StorageVersionMigration SubjectAccessReview TokenReview ValidatingAdmissionPolicy
		ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass`),
	hasGeneration: strings.Fields(`CronJob DaemonSet Deployment DeviceClass EndpointSlice FlowSchema Ingress
		IngressClass Job MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration
		NetworkPolicy Pod PodDisruptionBudget PodTemplate PriorityClass PriorityLevelConfiguration ReplicaSet
		ReplicationController ResourceSlice StatefulSet ValidatingAdmissionPolicy
		ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration`),
	needsVersion: strings.Fields(`CSIDriver CSINode Lease MutatingWebhookConfiguration PodDisruptionBudget
		RuntimeClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
		VolumeAttachment`),
	createsOnUpdate: strings.Fields(`ClusterRole ClusterRoleBinding Endpoints Event Lease LimitRange Role
		RoleBinding RuntimeClass Service`),
	returnsDeleted: strings.Fields(`CSIDriver CSINode DeviceClass PersistentVolume PersistentVolumeClaim Pod
		PodTemplate ResourceClaim ResourceClaimTemplate ResourceQuota ResourceSlice Service ServiceAccount
		StorageClass VolumeAttachment`),
	anyName: strings.Fields(`CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle
		IPAddress LeaseCandidate PodDisruptionBudget Role RoleBinding`),
	anyFinalizer: strings.Fields(`Event Lease LeaseCandidate MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
		MutatingWebhookConfiguration PodDisruptionBudget RuntimeClass ValidatingAdmissionPolicy
		ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration`),
	scalable:         {"Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"},
	orphansByDefault: {"Job", "ReplicationController"},
	notStored: strings.Fields(`LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectReview
		SelfSubjectRulesReview SubjectAccessReview TokenReview`),
}

// selectableFields are the field selector labels beside the name and namespace.
// "label=path" marks one that is not its own path.
var selectableFields = map[string]string{
	"CertificateSigningRequest.certificates.k8s.io": "spec.signerName",
	"ClusterTrustBundle.certificates.k8s.io":        "spec.signerName",
	"Event": `involvedObject.apiVersion involvedObject.fieldPath involvedObject.kind involvedObject.name
		involvedObject.namespace involvedObject.resourceVersion involvedObject.uid reason reportingComponent
		source=source.component type`,
	"Event.events.k8s.io": `reason regarding.apiVersion regarding.fieldPath regarding.kind regarding.name
		regarding.namespace regarding.resourceVersion regarding.uid reportingController type`,
	"Job.batch": "status.successful=status.succeeded",
	"Namespace": "status.phase",
	"Node":      "spec.unschedulable",
	"Pod": `spec.hostNetwork spec.nodeName spec.restartPolicy spec.schedulerName spec.serviceAccountName
		status.nominatedNodeName status.phase status.podIP`,
	"ReplicaSet.apps":               "status.replicas",
	"ReplicationController":         "status.replicas",
	"ResourceSlice.resource.k8s.io": "spec.driver spec.nodeName",
	"Secret":                        "type",
	"Service":                       "spec.clusterIP spec.type",
}

// builtInScheme is private because programs add their own types to client-go's.
var builtInScheme = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	metav1.AddToGroupVersion(s, schema.GroupVersion{Version: "v1"})
	utilruntime.Must(clientscheme.AddToScheme(s))
	return s
})

// builtIns returns what a server serves by default: every stable version.
var builtIns = sync.OnceValue(func() map[schema.GroupVersionResource]*resource {
	crd := newCustom(Resource{Kind: crdKind, ClusterScoped: true, Status: true})
	crd.traits |= extension
	apiService := newCustom(Resource{Kind: apiServiceKind, ClusterScoped: true, Status: true})
	apiService.traits = extension | needsVersion | anyName
	served := map[schema.GroupVersionResource]*resource{crd.GroupVersionResource: crd, apiService.GroupVersionResource: apiService}

	for kind, goType := range builtInScheme().AllKnownTypes() {
		_, hasMetadata := goType.FieldByName("ObjectMeta")
		hasList := builtInScheme().Recognizes(kind.GroupVersion().WithKind(kind.Kind + "List"))
		stable := !strings.Contains(kind.Version, "alpha") && !strings.Contains(kind.Version, "beta")
		if stable && hasMetadata && (hasList || slices.Contains(kindsWith[notStored], kind.Kind)) {
			res := newBuiltIn(kind)
			served[res.GroupVersionResource] = res
		}
	}
	return served
})

func newBuiltIn(kind schema.GroupVersionKind) *resource {
	gvr, _ := meta.UnsafeGuessKindToResource(kind)
	res := &resource{
		GroupVersionResource: gvr,
		kind:                 kind,
		listKind:             kind.Kind + "List",
		typed:                true,
		fields:               map[string]string{},
		model:                builtInModel,
	}
	for trait, kinds := range kindsWith {
		if slices.Contains(kinds, kind.Kind) {
			res.traits |= trait
		}
	}
	res.namespaced = !res.has(clusterScoped)
	_, hasStatus := builtInScheme().AllKnownTypes()[kind].FieldByName("Status")
	res.status = hasStatus && !res.has(notStored)
	if res.has(scalable) {
		res.scale = newScalePaths(".spec.replicas", ".status.replicas", ".spec.selector")
	}
	for field := range strings.FieldsSeq(selectableFields[kind.GroupKind().String()]) {
		label, path, renamed := strings.Cut(field, "=")
		if !renamed {
			path = label
		}
		res.fields[label] = path
	}
	return res
}
