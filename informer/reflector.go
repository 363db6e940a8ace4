package informer

import (
	"context"
	"errors"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/wire"
)

const pageSize = 500

var (
	// These are all the errors that the Reflector is shown. Given the real ones
	// it would retry some unreported, in a sleep that cannot be cancelled.
	errEnded    = errors.New("the attempt has ended")
	errNoStream = errors.New("the server cannot stream a list")

	errRelist = apierrors.NewResourceExpired("the watch cannot be resumed")
)

// An attempt is one list, and the watches that follow from it. It is both ends of
// a Reflector: what that lists and watches, and the store that it fills.
type attempt[T Object] struct {
	*feed[T]
	resource *resource
	ctx      context.Context
	end      context.CancelCauseFunc

	// These pass between goroutines only with a stream's events.
	watching bool        // a watch has been opened since, or with, the list
	listed   *listing[T] // waits for that watch
}

// attempt lists and watches until that must start over, and returns why.
func (f *feed[T]) attempt(ctx context.Context) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	if f.perNamespace != nil {
		if err := validateNamespace(f.namespace); err != nil {
			return err
		}
	}
	f.change(func() { f.abort = end; f.beginList() })
	r, err := f.client.resolve(ctx, f.target)
	if err != nil {
		return err
	}
	f.name.Store(r.String())
	if f.namespace != "" && !r.namespaced {
		return errNoNamespaces
	}
	f.change(func() { f.global = !r.namespaced })

	a := &attempt[T]{feed: f, resource: r, ctx: ctx, end: end}
	reflector := cache.NewReflectorWithOptions(
		&cache.ListWatch{ListFunc: a.list, WatchFunc: a.watch}, nil, a, cache.ReflectorOptions{Name: f.describe()})
	reflector.WatchListPageSize = pageSize
	// The Reflector stops when a's functions fail. Cancelling it instead would
	// abandon the goroutine on which it lists.
	_ = reflector.ListAndWatchWithContext(klog.NewContext(context.Background(), klog.Logger{}))
	return context.Cause(ctx)
}

// open sends a list or watch request.
func (a *attempt[T]) open(opts metav1.ListOptions) (io.ReadCloser, error) {
	opts.LabelSelector, opts.FieldSelector = a.labelSelector, a.fieldSelector
	suffix := "List"
	if opts.Watch {
		suffix = ""
	}
	body, err := address(a.client.streams.Get(), a.resource, a.namespace).
		SpecificallyVersionedParams(&opts, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		SetHeader("Accept", a.client.accept(formOf[T](), suffix)).
		MaxRetries(0). // so that Err tells of a 429 at once
		Stream(a.ctx)
	return body, a.explain(err)
}

func (a *attempt[T]) explain(err error) error {
	if apierrors.IsNotFound(err) {
		return a.client.notServed(a.resource)
	}
	return err
}

// A page is a list as the Reflector sees it.
type page struct {
	metav1.ListMeta
	Items []runtime.Object
}

func (p *page) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (p *page) DeepCopyObject() runtime.Object   { return p }

// list reads one page. Like a streamed list it asks for the latest state, where
// client-go would take any: that way it includes every write that has returned,
// and the server respects the page size.
func (a *attempt[T]) list(opts metav1.ListOptions) (runtime.Object, error) {
	opts.ResourceVersion = ""
	p, err := a.readPage(opts)
	switch {
	case err == nil:
		return p, nil
	case opts.Continue != "" && apierrors.IsResourceExpired(err):
		return nil, err // the Reflector then lists in one piece
	case a.fieldSelector != "" && apierrors.IsBadRequest(err):
		err = misusef("field selector %q: %w", a.fieldSelector, err)
	}
	a.end(err)
	return nil, errEnded
}

func (a *attempt[T]) readPage(opts metav1.ListOptions) (*page, error) {
	body, err := a.open(opts)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	p := new(page)
	p.ListMeta, err = wire.ReadList(body, func(raw wire.Object) error {
		e, err := a.read(a.ctx, a.resource, raw, a.known)
		if err == nil && e.body != nil {
			p.Items = append(p.Items, e)
		}
		return err
	})
	return p, err
}

func (a *attempt[T]) watch(opts metav1.ListOptions) (watch.Interface, error) {
	opts.Watch = true
	if opts.SendInitialEvents != nil {
		return a.streamList(opts)
	}
	if a.watching && opts.ResourceVersion == "" {
		a.end(errRelist)
	}
	for a.ctx.Err() == nil {
		body, err := a.open(opts)
		switch {
		case err == nil:
			a.watching = true
			a.resume()
			return a.stream(body, false), nil
		case a.ctx.Err() != nil:
		case isExpired(err) || errors.Is(err, ErrNotServed) || a.fail(a.ctx, err):
			a.end(err)
		default:
			a.backOff(a.ctx) // an outage needs no relist
		}
	}
	return nil, errEnded
}

func (a *attempt[T]) streamList(opts metav1.ListOptions) (watch.Interface, error) {
	opts.ResourceVersion = ""
	body, err := a.open(opts)
	if err == nil {
		return a.stream(body, true), nil
	}
	if _, answered := errors.AsType[*apierrors.StatusError](err); !answered ||
		apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsTooManyRequests(err) {
		a.end(err) // a plain list would fare no better
	}
	return nil, errNoStream
}

// Replace takes a finished list. A cache that cannot be watched is not synced, so
// a first list waits for its watch.
func (a *attempt[T]) Replace(items []any, version string) error {
	a.listed = &listing[T]{version, make([]*entry[T], len(items))}
	for i, item := range items {
		a.listed.entries[i] = item.(*entry[T])
	}
	if a.watching {
		a.resume()
		return nil
	}
	a.change(func() {
		if a.ready {
			a.publish(a.replace(a.listed), nil)
			a.listed = nil
		}
	})
	return nil
}

// resume records that a watch is open.
func (a *attempt[T]) resume() {
	a.change(func() {
		var changes []change[T]
		if a.listed != nil {
			changes, a.listed = a.replace(a.listed), nil
		}
		a.sweep()
		a.succeed(a.ctx, changes)
	})
}

func (a *attempt[T]) Add(item any) error    { return a.take(item.(*entry[T]), false) }
func (a *attempt[T]) Update(item any) error { return a.take(item.(*entry[T]), false) }
func (a *attempt[T]) Delete(item any) error { return a.take(item.(*entry[T]), true) }
func (a *attempt[T]) Resync() error         { return nil }

func (a *attempt[T]) take(e *entry[T], deleted bool) error {
	a.change(func() {
		if a.ctx.Err() == nil {
			a.publish(a.observe(e, deleted), nil)
		}
	})
	return nil
}

func (a *attempt[T]) Bookmark(version string) error {
	a.change(func() {
		if a.ctx.Err() == nil && after(version, a.cursor) {
			a.advance(version)
		}
		a.sweep()
	})
	return nil
}
