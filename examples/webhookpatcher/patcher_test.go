package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/reconq/reconq/informer/informertest"
)

func run(t *testing.T, test func(rig), more ...runtime.Object) {
	synctest.Test(t, func(t *testing.T) {
		test(newRig(t, informertest.NewCluster(t, informertest.WithFiles("rbac.yaml"), informertest.WithObjects(append(more, newMutating("inject", "blue"))...))))
	})
}

func TestBothKindsArePatchedInItsRevisionOnly(t *testing.T) {
	policy := &validating{ObjectMeta: newMutating("policy", "blue").ObjectMeta, Webhooks: []admissionv1.ValidatingWebhook{{Name: "v.example.com"}}}
	run(t, func(r rig) {
		r.start(r.path())
		r.expectBundle()
		got := must(r.api.ValidatingWebhookConfigurations().Get(r.t.Context(), "policy", metav1.GetOptions{}))
		if !bytes.Equal(got.Webhooks[0].ClientConfig.CABundle, r.bundle) {
			r.t.Error("the validating webhook lacks the bundle")
		}
		if writes := r.TakeWrites(); len(writes) != 2 {
			r.t.Errorf("the writes are %q, want one of each kind", writes)
		}
	}, policy, newMutating("other", "green"))
}

func TestASuffixSparesSomeoneElsesWebhooks(t *testing.T) {
	want := map[string]bool{"ours.example.com": true, "a.ours.example.com": true, "yours.example.com": false, "ours.example.com.test": false}
	shared, policy := newMutating("shared", "blue"), &validating{ObjectMeta: newMutating("policy", "blue").ObjectMeta}
	shared.Webhooks = nil
	for name := range want {
		theirs := admissionv1.WebhookClientConfig{CABundle: []byte(cert)}
		shared.Webhooks = append(shared.Webhooks, admissionv1.MutatingWebhook{Name: name, ClientConfig: theirs})
		policy.Webhooks = append(policy.Webhooks, admissionv1.ValidatingWebhook{Name: name, ClientConfig: theirs})
	}
	for _, suffix := range []string{"ours.example.com", ".ours.example.com"} {
		run(t, func(r rig) {
			r.startWith(options{r.path(), "blue", suffix, time.Second})
			time.Sleep(3 * time.Second)
			expect := func(name string, config admissionv1.WebhookClientConfig) {
				if got := string(config.CABundle); want[name] && got != string(r.bundle) || !want[name] && got != cert {
					r.t.Errorf("under %s, %s has the wrong bundle", suffix, name)
				}
			}
			for _, w := range must(r.api.MutatingWebhookConfigurations().Get(r.t.Context(), "shared", metav1.GetOptions{})).Webhooks {
				expect(w.Name, w.ClientConfig)
			}
			for _, w := range must(r.api.ValidatingWebhookConfigurations().Get(r.t.Context(), "policy", metav1.GetOptions{})).Webhooks {
				expect(w.Name, w.ClientConfig)
			}
		}, shared, policy)
	}
}

func TestRotationAndAClearedBundleConvergeAndThenNothingIsWritten(t *testing.T) {
	run(t, func(r rig) {
		r.start(r.path())
		r.expectBundle()
		r.rotate()
		r.expectBundle()
		r.expectWrites(write, write)

		r.clearBundle()
		r.expectBundle()
		r.expectWrites(write, write) // the user's, and the repair

		r.start(r.path())
		time.Sleep(time.Minute)
		r.expectWrites()
	})
}

func TestAnInvalidFileIsNeverWritten(t *testing.T) {
	run(t, func(r rig) {
		r.start(r.path())
		r.expectBundle()
		r.TakeWrites()
		for _, data := range []string{"", "not PEM", string(r.bundle[:100]), string(r.bundle) + string(r.bundle[:100]), cert + block("PKCS7", der)} {
			check(os.WriteFile(r.path(), []byte(data), 0o600))
			r.expectBundle()
			r.expectWrites()
		}
		r.clearBundle()
		r.expectBundle()
		r.rotate()
		r.expectBundle()
	})
}

func TestOnlyCertificatesArePublished(t *testing.T) {
	run(t, func(r rig) {
		key := "# ours\n-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----\n"
		check(os.WriteFile(r.path(), []byte(key+strings.ReplaceAll(string(r.bundle), "\n", "\r\n")), 0o600))
		r.start(r.path())
		r.expectBundle()
	})
}

func TestFailuresAreRetriedFiveTimesFastAndThenSlowlyForEver(t *testing.T) {
	run(t, func(r rig) {
		r.start(r.path())
		r.expectBundle()
		r.TakeWrites()
		lift := r.Fail(informertest.Fault{Verb: "patch"})
		r.rotate()
		time.Sleep(5 * time.Second)
		r.expectWrites(slices.Repeat([]string{write + ": 500"}, 1+5)...)
		time.Sleep(30 * time.Minute)
		r.expectWrites(slices.Repeat([]string{write + ": 500"}, 30)...)
		lift()
		time.Sleep(time.Minute)
		r.expectBundle()
	})
}

func TestTwoReplicasThatDisagreeWriteAtABoundedRate(t *testing.T) {
	run(t, func(r rig) {
		r.start(r.path())
		r.start(newSecret(r.t).path())
		time.Sleep(10 * time.Second)
		if n, most := len(r.TakeWrites()), 2*int(1+10*time.Second/fastDelay); n < 2 || n > most {
			r.t.Errorf("%d writes in 10s, want 2 to %d", n, most)
		}
	})
}

func TestItWorksOnAFakeClientset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clientset := fake.NewClientset(newMutating("inject", "blue"))
		patches := 0
		clientset.PrependReactor("patch", "*", func(k8stesting.Action) (bool, runtime.Object, error) {
			patches++
			return patches == 1, nil, apierrors.NewInternalError(errors.New("etcd is away"))
		})
		r := newRig(t, informertest.FromFake(t, clientset, informertest.WithFiles("rbac.yaml")))
		r.start(r.path())
		r.expectBundle()
		r.rotate()
		r.expectBundle()
		r.expectWrites(write+": 500", write, write)
	})
}

func TestTheFileReportsAFaultOnceAndForgetsItsBundleBetweenTerms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSecret(t)
		file := &bundleFile{path: s.path(), period: time.Second}
		log := ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true)))
		ctx, cancel := context.WithTimeout(klog.NewContext(t.Context(), log), time.Minute)
		defer cancel()
		time.AfterFunc(time.Second/2, func() { check(os.WriteFile(s.path(), s.bundle[:100], 0o600)) })
		check(file.Run(ctx))

		text := log.GetSink().(ktesting.Underlier).GetBuffer().String()
		if n := strings.Count(text, "ca.crt is damaged"); n != 1 {
			t.Errorf("the fault was reported %d times:\n%s", n, text)
		}
		if file.bundle() != nil {
			t.Error("the bundle outlived Run")
		}
	})
}

func TestBadFlagsAreRefusedByName(t *testing.T) {
	good := newSecret(t).path()
	for o, want := range map[options]string{
		{"", "blue", "", time.Second}:                "-ca-bundle is required",
		{os.DevNull, "blue", "", time.Second}:        "no PEM block of type CERTIFICATE",
		{good, "blue,a!=b", "", time.Second}:         "-revision: ",
		{good, "blue", "*.example.com", time.Second}: "-webhook-suffix",
		{good, "blue", "", 0}:                        "-read-period",
	} {
		if err := o.setup(nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want %q", o, err, want)
		}
	}
}
