package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

type request = certv1.CertificateSigningRequest

type options struct {
	signerName, caCert, caKey string
}

func (o *options) setup(client *informer.Client) ([]informer.Runner, error) {
	if errs := validation.IsDomainPrefixedPath(field.NewPath("-signer-name"), o.signerName); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	ca, err := loadAuthority(o.caCert, o.caKey)
	if err != nil {
		return nil, err
	}
	s := &signer{ca: ca, requests: informer.NewFiltered(client, informer.Filter[*request]{
		FieldSelector: fields.OneTermEqualSelector("spec.signerName", o.signerName).String(),
	})}
	q := queue.New("csr", queue.WithReconciler(s.reconcile))
	s.requests.AddEventHandler(handler.ObjectHandler(q.AddObject))
	return []informer.Runner{q}, nil
}

type signer struct {
	ca       *authority
	requests *informer.Informer[*request]
}

func (s *signer) reconcile(ctx context.Context, key types.NamespacedName) error {
	csr, err := s.requests.Get(key)
	if csr == nil || !awaitsSigning(csr) {
		return err
	}
	certificate, err := s.ca.issue(csr.Spec, time.Now())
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
