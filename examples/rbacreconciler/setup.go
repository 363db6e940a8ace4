package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

const defaultPeriod = 5 * time.Second

type options struct {
	paths                                       []string
	namespace                                   string
	period                                      time.Duration
	once, dryRun                                bool
	removeExtraPermissions, removeExtraSubjects bool
	out                                         io.Writer // for the report
}

func (o *options) setup(app *reconq.App) error {
	if len(o.paths) == 0 {
		return reconq.FlagErrorf("-f is required")
	}
	if problems := validation.IsDNS1123Label(o.namespace); len(problems) > 0 {
		return reconq.FlagErrorf("-default-namespace: %s", problems[0])
	}
	if o.period <= 0 {
		return reconq.FlagErrorf("-period must be positive")
	}
	if o.dryRun {
		app.Lease.Name = "" // A dry run must not keep a working replica from leading.
	}
	wanted, err := readManifests(o.paths, o.namespace)
	if err != nil {
		return err
	}
	r := &reconciler{options: o, client: app.Client}
	r.wanted.Store(wanted)
	if o.once {
		r.addOnce(app)
	} else {
		r.addController(app)
	}
	return nil
}

// addOnce watches nothing, so it needs no more rights than kubectl does.
func (r *reconciler) addOnce(app *reconq.App) {
	var failures []error // The queue has one worker.
	q := queue.New("rbacreconciler", queue.WithReconciler(r.reconcile),
		queue.WithBackoff(100*time.Millisecond, time.Second), queue.WithMaxAttempts(4),
		queue.WithGiveUp(func(_ context.Context, k key, err error) {
			failures = append(failures, fmt.Errorf("%s: %w", k, err))
		}))
	r.queueAll(q)
	app.Add(q, informer.RunnerFunc(func(ctx context.Context) error {
		switch {
		case q.WaitIdle(ctx) != nil:
			return errors.New("stopped before every object was reconciled")
		case len(failures) > 0:
			return errors.Join(failures...)
		}
		return reconq.ErrDone
	}))
}

func (r *reconciler) addController(app *reconq.App) {
	q := queue.New("rbacreconciler", queue.WithReconciler(r.reconcile))
	for kind, resource := range resources {
		objects := informer.NewMetadata(app.Client, rbacv1.SchemeGroupVersion.WithResource(resource), informer.Filter[*metav1.PartialObjectMetadata]{})
		objects.AddEventHandler(handler.Map(q, func(obj *metav1.PartialObjectMetadata) []key {
			if k := keyOf(kind, obj); r.wanted.Load().objects[k] != nil {
				return []key{k}
			}
			return nil
		}))
	}
	r.queueAll(q)
	app.Add(q)
	// A standby follows the files too. Otherwise it would begin its term by granting rights that the files no
	// longer list.
	app.Serve(informer.RunnerFunc(func(ctx context.Context) error {
		r.followFiles(ctx, q)
		return nil
	}))
}

func (r *reconciler) queueAll(q *queue.Queue[key]) {
	for _, k := range r.wanted.Load().keys {
		q.Add(k)
	}
}

// followFiles takes the files' content once two readings in a row agree, since one may
// catch a file half written.
func (r *reconciler) followFiles(ctx context.Context, q *queue.Queue[key]) {
	var last *manifests
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		next, err := readManifests(r.paths, r.namespace)
		switch {
		case err != nil:
			klog.FromContext(ctx).Error(err, "Keeping the last manifests that were valid")
		case reflect.DeepEqual(next, last) && !reflect.DeepEqual(next, r.wanted.Load()):
			r.wanted.Store(next)
			r.queueAll(q)
		}
		last = next
	}, r.period)
}
