package main

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	certclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	k8stesting "k8s.io/client-go/testing"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

const (
	approved = certv1.CertificateApproved
	denied   = certv1.CertificateDenied
	failed   = certv1.CertificateFailed

	write = "patch " + statusResource + " web"
)

func newRequest(name string, conditions ...certv1.RequestConditionType) *request {
	csr := &request{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: newSpec(newKey())}
	return withConditions(csr, conditions...)
}

func withConditions(csr *request, conditions ...certv1.RequestConditionType) *request {
	for _, c := range conditions {
		csr.Status.Conditions = append(csr.Status.Conditions, certv1.CertificateSigningRequestCondition{Type: c, Status: corev1.ConditionTrue})
	}
	return csr
}

// A rig is a cluster, and a CA for the signers that run on it.
type rig struct {
	*informertest.Cluster
	t        *testing.T
	ca       *testCA
	options  *options
	requests certclient.CertificateSigningRequestInterface
}

func newRig(t *testing.T, objects ...runtime.Object) rig {
	return rigOn(t, informertest.NewCluster(t, informertest.WithFiles("rbac.yaml"), informertest.WithObjects(objects...)))
}

func rigOn(t *testing.T, cluster *informertest.Cluster) rig {
	ca := newCA("ca", newKey(), nil)
	return rig{cluster, t, ca, ca.options(t), certclient.NewForConfigOrDie(cluster.Config()).CertificateSigningRequests()}
}

// start runs a signer that has only the rights in rbac.yaml.
func (r rig) start() (stop func()) {
	return r.Start(func(ctx context.Context) error {
		return reconq.Run(ctx, r.ConfigAs("reconq-examples", "csrsigner"), "csrsigner", r.options.setup)
	})
}

func (r rig) get(name string) *request {
	return must(r.requests.Get(r.t.Context(), name, metav1.GetOptions{}))
}

func (r rig) approve(name string) {
	must(r.requests.UpdateApproval(r.t.Context(), name, withConditions(r.get(name), approved), metav1.UpdateOptions{}))
}

func (r rig) expectWrites(want ...string) {
	r.t.Helper()
	r.Settle()
	if diff := cmp.Diff(want, r.TakeWrites()); diff != "" {
		r.t.Errorf("writes (-want +got):\n%s", diff)
	}
}

func TestARequestIsSignedOnceItIsApproved(t *testing.T) {
	r := newRig(t, newRequest("web"))
	r.start()
	r.expectWrites()

	r.approve("web")
	r.expectWrites("update certificatesigningrequests/approval web", write)
	r.ca.verify(t, r.get("web").Status.Certificate)
}

func TestEachOfTwoSignerNamesIsServed(t *testing.T) {
	second, third := newRequest("second", approved), newRequest("third", approved)
	second.Spec.SignerName, third.Spec.SignerName = "example.com/second", "example.com/third"
	r := newRig(t, second, third, newRequest("web", approved))
	const grant = `[{"op": "add", "path": "/rules/2/resourceNames/-", "value": "example.com/second"}]`
	must(rbacclient.NewForConfigOrDie(r.Config()).ClusterRoles().Patch(t.Context(), "reconq-csrsigner", types.JSONPatchType, []byte(grant), metav1.PatchOptions{}))
	r.TakeWrites()
	r.options.signerNames += ",example.com/second"
	r.start()
	r.expectWrites("patch "+statusResource+" second", write)
}

func TestARequestWaitsOutAnExpiredCAAndItsReplacementSigns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, newRequest("web"))
		newCA("old", newKey(), nil, lasting(time.Minute)).save(t, r.options)
		r.start()
		time.Sleep(2 * time.Minute)
		r.approve("web")
		time.Sleep(time.Minute)

		r.ca.save(t, r.options)
		r.expectWrites("update certificatesigningrequests/approval web", write)
		r.ca.verify(t, r.get("web").Status.Certificate)
	})
}

func TestAFailedWriteIsRetriedAndSigned(t *testing.T) {
	r := newRig(t, newRequest("web", approved))
	r.Fail(informertest.Fault{Resource: statusResource, Times: 2})
	r.start()
	r.expectWrites(write+": 500", write+": 500", write)
	r.ca.verify(t, r.get("web").Status.Certificate)
}

func TestApprovedButUnsignedIsSignedAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, newRequest("web", approved))
		lift := r.Fail(informertest.Fault{Resource: statusResource})
		stop := r.start()
		synctest.Wait()
		stop()
		r.expectWrites(write + ": 500")

		lift()
		stop = r.start()
		r.expectWrites(write)
		r.ca.verify(t, r.get("web").Status.Certificate)

		stop()
		r.start()
		r.expectWrites()
	})
}

func TestALaggingWatchCausesNoSecondWrite(t *testing.T) {
	r := newRig(t, newRequest("web", approved))
	release := r.HoldWatches()
	r.start()
	r.expectWrites(write)
	release()
	r.expectWrites()
}

// untouchable returns requests that the signer must leave alone.
func untouchable() []runtime.Object {
	foreign, signed, unapproved := newRequest("foreign", approved), newRequest("signed", approved), newRequest("unapproved", approved)
	foreign.Spec.SignerName = "example.com/other"
	signed.Status.Certificate = []byte("someone else's")
	unapproved.Status.Conditions[0].Status = corev1.ConditionFalse
	return []runtime.Object{
		foreign, signed, unapproved, newRequest("pending"),
		newRequest("denied", denied), newRequest("disputed", approved, denied), newRequest("failed", approved, failed),
	}
}

func TestUnapprovedDeniedFailedAndForeignRequestsAreUntouched(t *testing.T) {
	r := newRig(t, append(untouchable(), newRequest("web", approved))...)
	r.start()
	r.expectWrites(write)
}

func TestARefusedRequestIsMarkedFailedOnceWithTheReason(t *testing.T) {
	csr := newRequest("web", approved)
	csr.Spec.Usages = []certv1.KeyUsage{certv1.UsageCertSign}
	r := newRig(t, csr)
	r.Fail(informertest.Fault{Resource: statusResource, Times: 1})
	r.start()
	r.expectWrites(write+": 500", write)

	status := r.get("web").Status
	if len(status.Certificate) > 0 || len(status.Conditions) != 2 {
		t.Fatalf("status: %+v", status)
	}
	if c := status.Conditions[1]; c.Type != failed || c.Reason != "UnsupportedUsage" || c.Message != `this signer does not grant the usage "cert sign"` {
		t.Errorf("condition: %+v", c)
	}
}

func TestOnAFakeClientsetAReactorsErrorIsRetried(t *testing.T) {
	clientset := fake.NewClientset(append(untouchable(), newRequest("web", approved))...)
	first := true
	clientset.PrependReactor("patch", "certificatesigningrequests", func(k8stesting.Action) (handled bool, _ runtime.Object, _ error) {
		handled, first = first, false
		return handled, nil, apierrors.NewInternalError(errors.New("etcd is away"))
	})
	r := rigOn(t, informertest.FromFake(t, clientset, informertest.WithFiles("rbac.yaml")))
	r.start()
	r.Settle()

	var patches []string
	for _, action := range clientset.Actions() {
		if patch, ok := action.(k8stesting.PatchAction); ok {
			patches = append(patches, patch.GetName()+"/"+patch.GetSubresource())
		}
	}
	if diff := cmp.Diff([]string{"web/status", "web/status"}, patches); diff != "" {
		t.Errorf("patches (-want +got):\n%s", diff)
	}
	r.ca.verify(t, r.get("web").Status.Certificate)
}
