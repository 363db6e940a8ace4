package main

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

const (
	managedBy        = "endpointmirror.reconq.example.com" // Kubernetes' own controller has another value.
	leaderAnnotation = "control-plane.alpha.kubernetes.io/leader"
)

type (
	endpoints = corev1.Endpoints //nolint:staticcheck // Mirroring exists because this API is deprecated.
	slice     = discoveryv1.EndpointSlice
)

type mirror struct {
	endpoints *informer.Informer[*endpoints]
	services  *informer.Informer[*corev1.Service]
	slices    *informer.Informer[*slice]
	byService *informer.Index[*slice, types.NamespacedName]
	events    events.EventRecorder
}

func setup(app *reconq.App) error {
	// The filters say what is mirrored. An object that enters or leaves a filter causes an event, as a create or
	// a delete does.
	m := &mirror{
		endpoints: informer.NewFiltered(app.Client, informer.Filter[*endpoints]{
			LabelSelector: discoveryv1.LabelSkipMirror + "!=true",
			ObjectFilter:  func(e *endpoints) bool { return !metav1.HasAnnotation(e.ObjectMeta, leaderAnnotation) },
		}),
		services: informer.NewFiltered(app.Client, informer.Filter[*corev1.Service]{
			ObjectFilter: func(s *corev1.Service) bool { return len(s.Spec.Selector) == 0 },
		}),
		slices: informer.NewFiltered(app.Client, informer.Filter[*slice]{
			LabelSelector: discoveryv1.LabelManagedBy + "=" + managedBy,
		}),
		events: app.Events,
	}
	m.byService = informer.NewIndex(m.slices, serviceOf)
	q := queue.New("endpointmirror", queue.WithReconciler(m.reconcile), queue.WithWorkers(4),
		queue.WithBackoff(time.Second, 100*time.Second), queue.WithMaxAttempts(1+15))
	m.endpoints.AddEventHandler(handler.ObjectHandler(q.AddObject))
	m.services.AddEventHandler(handler.ObjectHandler(q.AddObject))
	m.slices.AddEventHandler(handler.Map(q, serviceOf))
	app.Add(q)
	return nil
}

func serviceOf(s *slice) []types.NamespacedName {
	if name := s.Labels[discoveryv1.LabelServiceName]; name != "" {
		return []types.NamespacedName{{Namespace: s.Namespace, Name: name}}
	}
	return nil
}

func (m *mirror) reconcile(ctx context.Context, key types.NamespacedName) error {
	source, err := m.endpoints.Get(key)
	if err != nil {
		return err
	}
	service, err := m.services.Get(key)
	if err != nil {
		return err
	}
	// This holds every slice that an earlier run made, however far behind the watch is.
	existing, err := m.byService.Lookup(key)
	if err != nil {
		return err
	}
	existing = slices.DeleteFunc(existing, func(s *slice) bool { return s.DeletionTimestamp != nil })
	if source == nil || service == nil {
		return m.write(ctx, planFor(nil, existing))
	}

	wanted, skipped := slicesFor(source)
	if skipped.invalid > 0 {
		m.events.Eventf(source, nil, corev1.EventTypeWarning, "InvalidIPAddress", "Mirror",
			"Addresses that are not IP addresses were skipped: %d", skipped.invalid)
	}
	if skipped.overLimit > 0 {
		m.events.Eventf(source, nil, corev1.EventTypeWarning, "TooManyAddressesToMirror", "Mirror",
			"Addresses past the first %d of a subset were skipped: %d", maxAddresses, skipped.overLimit)
	}
	p := planFor(wanted, existing)
	if source.DeletionTimestamp != nil {
		p.create = nil
	}
	return m.write(ctx, p)
}

// write deletes last, so that a failure leaves the Service with its old slices.
func (m *mirror) write(ctx context.Context, p plan) error {
	for _, s := range p.create {
		_, err := m.slices.Create(ctx, s)
		if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return nil // Everything in it is about to go.
		}
		if err != nil {
			return err
		}
	}
	for _, u := range p.update {
		if _, err := m.slices.Modify(ctx, u.existing, u.apply); err != nil {
			return err
		}
	}
	for _, s := range p.delete {
		// IfUnchanged spares a slice that has just been relabelled as someone else's.
		if err := m.slices.Delete(ctx, s, informer.IfUnchanged()); err != nil {
			return err
		}
	}
	return nil
}
