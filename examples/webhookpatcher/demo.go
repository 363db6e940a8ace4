package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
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

func (o *options) story(ctx context.Context, d *demo.Demo) error {
	o.caBundle = filepath.Join(d.Dir, "ca.crt")
	configs := d.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	clearBundle := func() error {
		patch := `[{"op":"remove","path":"/webhooks/0/clientConfig/caBundle"}]`
		_, err := configs.Patch(ctx, "policy", types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
		return err
	}
	_, err := configs.Create(ctx, &validating{
		ObjectMeta: metav1.ObjectMeta{Name: "policy", Labels: map[string]string{revisionLabel: o.revision}},
		Webhooks:   []admissionv1.ValidatingWebhook{{Name: "policy.example.com"}},
	}, metav1.CreateOptions{})

	d.Say("The file holds the spring CA, and the webhook has no bundle.")
	if err := errors.Join(err, writeCA(o.caBundle, "spring CA"), d.Start(ctx)); err != nil {
		return err
	}
	if err := awaitTrust(ctx, d, "spring CA"); err != nil {
		return err
	}

	d.Say("The CA is rotated, and the server will fail the next two patches.")
	_, err = d.Server.Fail(apiserver.Fault{Verb: "patch", Times: 2})
	if err := errors.Join(err, writeCA(o.caBundle, "summer CA"), awaitTrust(ctx, d, "summer CA")); err != nil {
		return err
	}

	d.Say("The file is damaged, and then someone clears the webhook's bundle.")
	err = os.WriteFile(o.caBundle, []byte("-----BEGIN CERTIFICATE-----\n"), 0o600)
	time.Sleep(o.readPeriod * 3 / 2)
	if err := errors.Join(err, clearBundle(), awaitTrust(ctx, d, "summer CA")); err != nil || !d.StaysUp {
		return err
	}

	d.Say("The CA is rotated again, and the server will fail every patch.")
	_, err = d.Server.Fail(apiserver.Fault{Verb: "patch"})
	return errors.Join(err, writeCA(o.caBundle, "autumn CA"))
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

func awaitTrust(ctx context.Context, d *demo.Demo, name string) error {
	return d.Await(ctx, "the bundle is the "+name, func() error {
		config, err := d.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, "policy", metav1.GetOptions{})
		if err != nil {
			return err
		}
		certs, err := certutil.ParseCertsPEM(config.Webhooks[0].ClientConfig.CABundle)
		if err != nil {
			return err
		}
		if got := certs[0].Subject.CommonName; got != name {
			return fmt.Errorf("it is the %s", got)
		}
		d.Say("  the webhook's bundle is the %s", name)
		return nil
	})
}
