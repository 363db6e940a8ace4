package explore_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

// A Bucket asks for a bucket in the cloud.
type Bucket struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              BucketSpec   `json:"spec,omitzero"`
	Status            BucketStatus `json:"status,omitzero"`
}

type BucketSpec struct {
	Wipe  bool `json:"wipe,omitempty"`
	Wipes int  `json:"wipes,omitempty"`
}

type BucketStatus struct {
	ID    string `json:"id,omitempty"`
	Ready bool   `json:"ready,omitempty"`
	Wipes int    `json:"wipes,omitempty"`

	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

func (b *Bucket) DeepCopyObject() runtime.Object {
	c := *b
	b.DeepCopyInto(&c.ObjectMeta)
	return &c
}

var (
	bucketKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Bucket"}
	scheme     = func() *runtime.Scheme {
		s := runtime.NewScheme()
		s.AddKnownTypeWithName(bucketKind, &Bucket{})
		return s
	}()
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func configMap(name string) *corev1.ConfigMap { return &corev1.ConfigMap{ObjectMeta: named(name)} }

func keyOf(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "default", Name: name}
}

func errOf[T any](_ T, err error) error { return err }

// A cloud has buckets, whose names need not differ.
type cloud struct {
	mu    sync.Mutex
	made  map[string]int    // by name
	names map[string]string // by ID
}

func newCloud() *cloud { return &cloud{made: map[string]int{}, names: map[string]string{}} }

func (c *cloud) create(name string) (id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.made[name]++
	id = fmt.Sprint(name, "-", c.made[name])
	c.names[id] = name
	return id
}

// ensure creates a bucket unless one has the name.
func (c *cloud) ensure(name string) (id string) {
	for id, other := range c.list() {
		if other == name {
			return id
		}
	}
	return c.create(name)
}

func (c *cloud) remove(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.names, func(_, other string) bool { return other == name })
}

func (c *cloud) list() map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.names)
}

// has returns a check that the cloud has just the named buckets.
func (c *cloud) has(want ...string) informertest.Actor {
	return func(context.Context, *rest.Config) error {
		if got := slices.Sorted(maps.Values(c.list())); !slices.Equal(got, want) {
			return fmt.Errorf("the cloud has the buckets %v, want %v", got, want)
		}
		return nil
	}
}

// An operator is what one process of a controller has.
type operator struct {
	buckets *informer.Informer[*Bucket]
	maps    *informer.Informer[*corev1.ConfigMap]
	created map[string]bool // what it remembers
}

// A reconciler is given a nil Bucket if there is none of the name.
type reconciler func(ctx context.Context, o *operator, name string, b *Bucket) error

// controller runs reconcile for the name of each Bucket and ConfigMap.
func controller(reconcile reconciler, opts ...queue.Option) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		return reconq.Run(ctx, cfg, "buckets", func(app *reconq.App) error {
			o := &operator{informer.New[*Bucket](app.Client), informer.New[*corev1.ConfigMap](app.Client), map[string]bool{}}
			q := queue.New("buckets", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
				b, err := o.buckets.Get(key)
				if err != nil {
					return err
				}
				return reconcile(ctx, o, key.Name, b)
			}), opts...)
			o.buckets.AddEventHandler(handler.ObjectHandler(q.AddObject))
			o.maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
			app.Add(q)
			return nil
		}, informer.WithScheme(scheme))
	}
}

// whileItExists calls reconcile only for a Bucket that exists.
func whileItExists(reconcile func(context.Context, *operator, *Bucket) error) reconciler {
	return func(ctx context.Context, o *operator, _ string, b *Bucket) error {
		if b == nil {
			return nil
		}
		return reconcile(ctx, o, b)
	}
}

func cluster(objects ...runtime.Object) []informertest.Option {
	return []informertest.Option{
		informertest.WithScheme(scheme),
		informertest.WithResource(informertest.Resource{Kind: bucketKind, Status: true}),
		informertest.WithObjects(objects...),
	}
}

// writing returns an Actor that is given a Writer.
func writing[T informer.Object](f func(context.Context, *informer.Writer[T]) error) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		client, err := informer.NewClient(cfg, informer.WithScheme(scheme))
		if err != nil {
			return err
		}
		return f(ctx, informer.NewWriter[T](client))
	}
}

func create[T informer.Object](obj T) informertest.Actor {
	return writing(func(ctx context.Context, w *informer.Writer[T]) error { return errOf(w.Create(ctx, obj)) })
}

func remove[T informer.Object](obj T) informertest.Actor {
	return writing(func(ctx context.Context, w *informer.Writer[T]) error { return w.Delete(ctx, obj) })
}

func setSpec(name string, spec BucketSpec) informertest.Actor {
	return writing(func(ctx context.Context, w *informer.Writer[*Bucket]) error {
		return errOf(w.Modify(ctx, bucket(name), func(b *Bucket) { b.Spec = spec }, informer.OnLatest()))
	})
}

func bucket(name string) *Bucket { return &Bucket{ObjectMeta: named(name)} }

// together makes one step of several.
func together(actors ...informertest.Actor) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		for _, actor := range actors {
			if err := actor(ctx, cfg); err != nil {
				return err
			}
		}
		return nil
	}
}

func steps(actors ...informertest.Actor) []informertest.Actor { return actors }
