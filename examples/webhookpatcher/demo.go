package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"os"
	"path/filepath"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	certutil "k8s.io/client-go/util/cert"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

func (o *options) story(ctx context.Context, d *demo.Demo) {
	o.caBundle = filepath.Join(d.Dir, "ca.crt")
	configs := d.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	expect := func(want string) {
		d.Expect(ctx, "the webhook's bundle is the", want, func() (string, error) {
			config, err := configs.Get(ctx, "policy", metav1.GetOptions{})
			d.Check(err)
			certs, err := certutil.ParseCertsPEM(config.Webhooks[0].ClientConfig.CABundle)
			if err != nil {
				return "", err
			}
			return certs[0].Subject.CommonName, nil
		})
	}

	d.Say("The file holds the spring CA, and the webhook has no bundle.")
	d.Check(writeCA(o.caBundle, "spring CA"))
	d.Must(configs.Create(ctx, &validating{
		ObjectMeta: metav1.ObjectMeta{Name: "policy", Labels: map[string]string{revisionLabel: o.revision}},
		Webhooks:   []admissionv1.ValidatingWebhook{{Name: "policy.example.com"}},
	}, metav1.CreateOptions{}))
	d.Start(ctx)
	expect("spring CA")

	d.Say("The CA is rotated, and the server will fail the next two patches.")
	d.Fail(apiserver.Fault{Verb: "patch", Times: 2})
	d.Check(writeCA(o.caBundle, "summer CA"))
	expect("summer CA")

	d.Say("The file is damaged, and then someone clears the webhook's bundle.")
	d.Check(os.WriteFile(o.caBundle, []byte("-----BEGIN CERTIFICATE-----\n"), 0o600))
	time.Sleep(o.readPeriod * 3 / 2)
	patch := `[{"op":"remove","path":"/webhooks/0/clientConfig/caBundle"}]`
	d.Must(configs.Patch(ctx, "policy", types.JSONPatchType, []byte(patch), metav1.PatchOptions{}))
	expect("summer CA")

	if d.StaysUp {
		d.Say("The CA is rotated again, and the server will fail every patch.")
		d.Fail(apiserver.Fault{Verb: "patch"})
		d.Check(writeCA(o.caBundle, "autumn CA"))
	}
}

// writeCA saves the certificate of a new CA.
func writeCA(path, name string) error {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return err
	}
	cert, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: name}, key)
	if err != nil {
		return err
	}
	return certutil.WriteCert(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw}))
}
