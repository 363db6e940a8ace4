package informer_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apiextclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/reconq/reconq/informer"
)

// inEachEncoding gives test a function that makes a clientset on the Config of the rig's client.
func inEachEncoding(t *testing.T, test func(t *testing.T, r *rig, clientset func() kubernetes.Interface)) {
	t.Parallel()
	for _, contentType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		t.Run(contentType, func(t *testing.T) {
			r := anyMode(t)
			test(t, r, func() kubernetes.Interface {
				cfg := r.client.Config()
				cfg.ContentType = contentType
				return kubernetes.NewForConfigOrDie(cfg)
			})
		})
	}
}

func TestAClientsetsWritesAreReadAtOnce(t *testing.T) {
	inEachEncoding(t, func(t *testing.T, r *rig, clientset func() kubernetes.Interface) {
		pods, deployments := watch[*corev1.Pod](r), watch[*appsv1.Deployment](r)
		r.start()
		defer r.proxy.HoldWatches()()
		theirPods, theirDeployments := clientset().CoreV1().Pods(r.namespace), clientset().AppsV1().Deployments(r.namespace)

		d := shows(t, deployments, must(theirDeployments.Create(r.ctx, r.deployment("d"), metav1.CreateOptions{}))(t))
		d.Status.ObservedGeneration = 1
		shows(t, deployments, must(theirDeployments.UpdateStatus(r.ctx, d, metav1.UpdateOptions{}))(t))
		must(theirDeployments.UpdateScale(r.ctx, "d", &autoscalingv1.Scale{ObjectMeta: r.meta("d"), Spec: autoscalingv1.ScaleSpec{Replicas: 3}}, metav1.UpdateOptions{}))(t)
		equal(t, "the replicas", *must(deployments.Get(r.key("d")))(t).Spec.Replicas, 3)
		check(t, theirDeployments.Delete(r.ctx, "d", metav1.DeleteOptions{}))
		lacks(t, deployments, d)

		unbound := shows(t, pods, must(theirPods.Create(r.ctx, r.pod("unbound", ""), metav1.CreateOptions{}))(t))
		check(t, theirPods.EvictV1(r.ctx, &policyv1.Eviction{ObjectMeta: r.meta("unbound")}))
		lacks(t, pods, unbound)
		must(theirPods.Create(r.ctx, r.pod("bound", ""), metav1.CreateOptions{}))(t)
		check(t, theirPods.Bind(r.ctx, &corev1.Binding{ObjectMeta: r.meta("bound"), Target: corev1.ObjectReference{Name: "node"}}, metav1.CreateOptions{}))
		equal(t, "the node", must(pods.Get(r.key("bound")))(t).Spec.NodeName, "node")
		check(t, theirPods.Delete(r.ctx, "bound", metav1.DeleteOptions{}))
		equal(t, "whether it is stopping", must(pods.Get(r.key("bound")))(t).DeletionTimestamp != nil, true)
	})
}

func TestProtobufThatClientGoCannotDecodeIsReadAtOnce(t *testing.T) {
	r := anyMode(t)
	r.installWidgets()
	crds := informer.NewDynamic(r.client, schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
		informer.Filter[*unstructured.Unstructured]{})
	r.start()
	defer r.proxy.HoldWatches()()
	cfg := r.client.Config()
	cfg.ContentType = runtime.ContentTypeProtobuf
	must(apiextclient.NewForConfigOrDie(cfg).ApiextensionsV1().CustomResourceDefinitions().
		Patch(r.ctx, r.crdName(), types.MergePatchType, []byte(`{"metadata":{"labels":{"k":"v"}}}`), metav1.PatchOptions{}))(t)
	equal(t, "the labels", must(crds.Get(types.NamespacedName{Name: r.crdName()}))(t).GetLabels(), map[string]string{"k": "v"})
}

// versions returns the name and version of each object that a shadow's test could touch.
func (r *rig) versions() (all []string) {
	for _, resource := range []schema.GroupVersionResource{
		{Version: "v1", Resource: "configmaps"}, {Version: "v1", Resource: "pods"}, {Version: "v1", Resource: "serviceaccounts"},
		{Group: "apps", Version: "v1", Resource: "deployments"}, r.widgets(),
	} {
		for _, obj := range must(r.dynamic.Resource(resource).Namespace(r.namespace).List(r.ctx, metav1.ListOptions{}))(r.t).Items {
			all = append(all, obj.GetName()+"@"+obj.GetResourceVersion())
		}
	}
	csr := must(r.kube.CertificatesV1().CertificateSigningRequests().Get(r.ctx, r.namespace+"-c", metav1.GetOptions{}))(r.t)
	return append(all, csr.ResourceVersion, must(r.kube.CoreV1().Namespaces().Get(r.ctx, r.namespace, metav1.GetOptions{}))(r.t).ResourceVersion)
}

func TestNoVerbOfAShadowChangesAnything(t *testing.T) {
	inEachEncoding(t, func(t *testing.T, r *rig, clientset func() kubernetes.Interface) {
		r.installWidgets()
		r.putWidget("w", `{"size": 1}`)
		cm := r.put(r.configMap("m"))
		pod := must(r.kube.CoreV1().Pods(r.namespace).Create(r.ctx, r.pod("p", ""), metav1.CreateOptions{}))(t)
		d := must(r.kube.AppsV1().Deployments(r.namespace).Create(r.ctx, r.deployment("d"), metav1.CreateOptions{}))(t)
		csr := must(r.kube.CertificatesV1().CertificateSigningRequests().Create(r.ctx, r.csr("c"), metav1.CreateOptions{}))(t)
		must(r.kube.CoreV1().ServiceAccounts(r.namespace).Create(r.ctx, &corev1.ServiceAccount{ObjectMeta: r.meta("s")}, metav1.CreateOptions{}))(t)
		before := r.versions()

		var changes journal
		r.client = must(informer.NewClient(r.server.Config(), informer.WithShadow(func(c informer.Change) {
			changes.add(strings.TrimSpace(fmt.Sprintln(c.Verb, c.Resource, c.Key.Name, strings.Join(c.Fields, " "))))
		})))(t)
		reports := func(err error, want ...string) {
			t.Helper()
			check(t, err)
			equal(t, "the changes", changes.take(), want)
		}
		kube, ctx := clientset(), r.ctx
		maps, pods, deployments := kube.CoreV1().ConfigMaps(r.namespace), kube.CoreV1().Pods(r.namespace), kube.AppsV1().Deployments(r.namespace)

		reports(errorOf(maps.Create(ctx, r.configMap("new"), metav1.CreateOptions{})), "create configmaps new")
		reports(errorOf(maps.Update(ctx, cm, metav1.UpdateOptions{})))
		reports(errorOf(deployments.Update(ctx, d, metav1.UpdateOptions{})))
		cm.Data["k"] = "other"
		reports(errorOf(maps.Update(ctx, cm, metav1.UpdateOptions{})), "update configmaps m data.k")
		reports(errorOf(maps.Apply(ctx, applycorev1.ConfigMap("applied", r.namespace), metav1.ApplyOptions{FieldManager: "m"})), "create configmaps applied")
		reports(errorOf(pods.Patch(ctx, "p", types.StrategicMergePatchType, []byte(`{"spec":{"containers":[{"name":"app","image":"app:2"}]}}`), metav1.PatchOptions{})),
			"patch pods p spec.containers[0].image")
		d.Status.ObservedGeneration = 1
		reports(errorOf(deployments.UpdateStatus(ctx, d, metav1.UpdateOptions{})), "update deployments.apps/status d status.observedGeneration")
		reports(errorOf(deployments.UpdateScale(ctx, "d", &autoscalingv1.Scale{ObjectMeta: r.meta("d"), Spec: autoscalingv1.ScaleSpec{Replicas: 3}}, metav1.UpdateOptions{})),
			"update deployments.apps/scale d spec.replicas")
		pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: "debug", Image: "sh"}}}
		check(t, errorOf(pods.UpdateEphemeralContainers(ctx, "p", pod, metav1.UpdateOptions{})))
		csr.Status.Conditions = []certv1.CertificateSigningRequestCondition{{Type: certv1.CertificateApproved, Status: corev1.ConditionTrue}}
		check(t, errorOf(kube.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, csr.Name, csr, metav1.UpdateOptions{})))
		equal(t, "the number of changes", len(changes.take()), 2)
		reports(errorOf(kube.CoreV1().Namespaces().Finalize(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace}}, metav1.UpdateOptions{})),
			"update namespaces/finalize "+r.namespace+" spec.finalizers[0]")

		reports(pods.Bind(ctx, &corev1.Binding{ObjectMeta: r.meta("p"), Target: corev1.ObjectReference{Name: "node"}}, metav1.CreateOptions{}), "create pods/binding p")
		reports(pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: r.meta("p")}), "create pods/eviction p")
		reports(pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: r.meta("p"), DeleteOptions: metav1.NewDeleteOptions(0)}), "create pods/eviction p")
		reports(pods.Delete(ctx, "p", metav1.DeleteOptions{}), "delete pods p")
		reports(deployments.Delete(ctx, "d", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}), "delete deployments.apps d")
		reports(maps.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}), "delete configmaps m")
		reports(kube.CoreV1().Namespaces().Delete(ctx, r.namespace, metav1.DeleteOptions{}), "delete namespaces "+r.namespace)
		reports(kube.CoreV1().RESTClient().Delete().Namespace(r.namespace).Resource("configmaps").Name("m").Do(ctx).Error(), "delete configmaps m")
		reports(dynamic.NewForConfigOrDie(r.client.Config()).Resource(r.widgets()).Namespace(r.namespace).Delete(ctx, "w", metav1.DeleteOptions{}), "delete "+r.crdName()+" w")

		_, err := kube.CoreV1().ServiceAccounts(r.namespace).CreateToken(ctx, "s", new(authenticationv1.TokenRequest), metav1.CreateOptions{})
		if !strings.Contains(fmt.Sprint(err), "a shadow run refuses") {
			t.Errorf("a token request gives %v", err)
		}
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get"}}}
		reports(errorOf(kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})))
		exec := kube.CoreV1().RESTClient().Get().Namespace(r.namespace).Resource("pods").Name("p").SubResource("exec").Param("command", "true").URL()
		for _, executor := range []remotecommand.Executor{
			must(remotecommand.NewWebSocketExecutor(r.client.Config(), http.MethodGet, exec.String()))(t),
			must(remotecommand.NewSPDYExecutor(r.client.Config(), http.MethodPost, exec))(t),
		} {
			if err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: io.Discard}); !strings.Contains(fmt.Sprint(err), "a shadow run refuses") {
				t.Errorf("an exec by %T gave %v, want a refusal", executor, err)
			}
		}
		equal(t, "the stored objects", r.versions(), before)
	})
}
