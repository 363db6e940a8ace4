package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

const minLifetime = 10 * time.Minute // the least that a request may ask for

type request = certv1.CertificateSigningRequest

type options struct {
	signerNames, caCert, caKey string
	maxLifetime                time.Duration
}

func (o *options) setup(app *reconq.App) error {
	names := strings.Split(o.signerNames, ",")
	for _, name := range names {
		if errs := validation.IsDomainPrefixedPath(field.NewPath("-signer-name"), name); len(errs) > 0 {
			return reconq.FlagErrorf("%w", errs.ToAggregate())
		}
	}
	if o.maxLifetime < minLifetime {
		return reconq.FlagErrorf("-max-lifetime %v is less than %v", o.maxLifetime, minLifetime)
	}
	if o.caCert == "" || o.caKey == "" {
		return reconq.FlagErrorf("-ca-cert and -ca-key are required")
	}
	if _, err := loadAuthority(o.caCert, o.caKey, time.Now()); err != nil {
		return err
	}
	s := &signer{options: *o, requests: informer.NewFiltered(app.Client, informer.Filter[*request]{
		ObjectFilter: func(csr *request) bool { return slices.Contains(names, csr.Spec.SignerName) },
	})}
	q := queue.New("csr", queue.WithReconciler(s.reconcile))
	s.requests.AddEventHandler(handler.ObjectHandler(q.AddObject))
	app.Add(q)
	return nil
}

type signer struct {
	options
	requests *informer.Informer[*request]
}

func (s *signer) reconcile(ctx context.Context, key types.NamespacedName) error {
	csr, err := s.requests.Get(key)
	if csr == nil || !awaitsSigning(csr) {
		return err
	}
	now := time.Now()
	ca, err := loadAuthority(s.caCert, s.caKey, now) // The files may have been replaced since the last run.
	if err != nil {
		return err
	}
	certificate, err := ca.issue(csr.Spec, now, s.maxLifetime)
	if refused, ok := errors.AsType[*refusalError](err); ok {
		return s.fail(ctx, csr, refused)
	}
	if err != nil {
		return err
	}
	if _, err := s.requests.ModifyStatus(ctx, csr, func(csr *request) { csr.Status.Certificate = certificate }); err != nil {
		return fmt.Errorf("store the certificate: %w", err)
	}
	klog.FromContext(ctx).Info("Issued a certificate")
	return nil
}

func (s *signer) fail(ctx context.Context, csr *request, refused *refusalError) error {
	_, err := s.requests.ModifyStatus(ctx, csr, func(csr *request) {
		csr.Status.Conditions = append(csr.Status.Conditions, certv1.CertificateSigningRequestCondition{
			Type:           certv1.CertificateFailed,
			Status:         corev1.ConditionTrue,
			Reason:         refused.reason,
			Message:        refused.message,
			LastUpdateTime: metav1.Now(),
		})
	})
	if err != nil {
		return fmt.Errorf("mark the request as failed: %w", err)
	}
	klog.FromContext(ctx).Info("Refused a request", "reason", refused.reason)
	return nil
}

// awaitsSigning is the only check of approval: the API server accepts a
// certificate for any request.
func awaitsSigning(csr *request) bool {
	return len(csr.Status.Certificate) == 0 && has(csr, certv1.CertificateApproved) &&
		!has(csr, certv1.CertificateDenied) && !has(csr, certv1.CertificateFailed)
}

func has(csr *request, condition certv1.RequestConditionType) bool {
	return slices.ContainsFunc(csr.Status.Conditions, func(c certv1.CertificateSigningRequestCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}
