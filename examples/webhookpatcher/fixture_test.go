package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

const write = "patch mutatingwebhookconfigurations inject"

var webhookNames = []string{"c.example.com", "a.example.com", "b.example.com"}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newMutating(name, revision string) *mutating {
	c := &mutating{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{revisionLabel: revision}}}
	for _, name := range webhookNames {
		c.Webhooks = append(c.Webhooks, admissionv1.MutatingWebhook{Name: name})
	}
	return c
}

// A secret is a folder laid out as the kubelet mounts a Secret.
type secret struct {
	dir    string
	bundle []byte
}

func newSecret(t *testing.T) *secret {
	s := &secret{dir: t.TempDir()}
	check(os.Symlink(filepath.Join("..data", "ca.crt"), s.path()))
	s.rotate()
	return s
}

func (s *secret) path() string { return filepath.Join(s.dir, "ca.crt") }

// rotate swaps a new CA in, and changes neither the old file nor the link that is read.
func (s *secret) rotate() {
	version := must(os.MkdirTemp(s.dir, "..version"))
	check(writeCA(filepath.Join(version, "ca.crt"), "ca"))
	check(os.Symlink(version, filepath.Join(s.dir, "..next")))
	check(os.Rename(filepath.Join(s.dir, "..next"), filepath.Join(s.dir, "..data")))
	s.bundle = must(os.ReadFile(s.path()))
}

// A rig is a cluster, and the Secret of the patchers that run on it.
type rig struct {
	*informertest.Cluster
	*secret
	t   *testing.T
	api *admissionclient.AdmissionregistrationV1Client
}

func newRig(t *testing.T, cluster *informertest.Cluster) rig {
	return rig{cluster, newSecret(t), t, admissionclient.NewForConfigOrDie(cluster.Config())}
}

// start runs a patcher for the revision "blue", with only the rights in rbac.yaml.
func (r rig) start(path string) { r.startWith(options{path, "blue", "", time.Second}) }

func (r rig) startWith(o options) {
	r.Start(func(ctx context.Context) error {
		return reconq.Run(ctx, r.ConfigAs("reconq-examples", "webhookpatcher"), "webhookpatcher", o.setup)
	})
}

func (r rig) clearBundle() {
	patch := `[{"op":"remove","path":"/webhooks/1/clientConfig/caBundle"}]`
	must(r.api.MutatingWebhookConfigurations().Patch(r.t.Context(), "inject", types.JSONPatchType, []byte(patch), metav1.PatchOptions{}))
}

// expectBundle checks that, three seconds on, "inject" has the Secret's last good
// bundle in each webhook, and has them in their first order.
func (r rig) expectBundle() {
	r.t.Helper()
	time.Sleep(3 * time.Second)
	var names []string
	for _, w := range must(r.api.MutatingWebhookConfigurations().Get(r.t.Context(), "inject", metav1.GetOptions{})).Webhooks {
		names = append(names, w.Name)
		if !bytes.Equal(w.ClientConfig.CABundle, r.bundle) {
			r.t.Errorf("%s has the bundle %q, want %q", w.Name, w.ClientConfig.CABundle, r.bundle)
		}
	}
	if !slices.Equal(names, webhookNames) {
		r.t.Errorf("the webhooks are %q, want %q", names, webhookNames)
	}
}

func (r rig) expectWrites(want ...string) {
	r.t.Helper()
	if got := r.TakeWrites(); !slices.Equal(got, want) {
		r.t.Errorf("the writes are %q, want %q", got, want)
	}
}
