package explore_test

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

// Each function of this file, and of outside_test.go, returns a scenario whose controller has one bug, or else its corrected twin.

const finalizer = "example.com/bucket"

// finalize is the right way to keep a bucket for as long as its Bucket.
func finalize(ctx context.Context, o *operator, c *cloud, b *Bucket) error {
	return o.buckets.Finalize(ctx, b, informer.Finalizer[*Bucket]{
		Name:    finalizer,
		Work:    func(context.Context, *Bucket) error { c.ensure(b.Name); return nil },
		CleanUp: func(context.Context, *Bucket) error { c.remove(b.Name); return nil },
	})
}

// ensureMap is the right way to create a ConfigMap once.
func ensureMap(ctx context.Context, o *operator, name string) error {
	if cm, err := o.maps.Fetch(ctx, keyOf(name)); cm != nil || err != nil {
		return err
	}
	return errOf(o.maps.Create(ctx, configMap(name)))
}

func cleanUpNeedsTheDelete(c *cloud, buggy bool) informertest.Scenario {
	return informertest.Scenario{
		Cluster: cluster(),
		Controller: controller(func(ctx context.Context, o *operator, name string, b *Bucket) error {
			switch {
			case !buggy:
				return finalize(ctx, o, c, b)
			case b == nil:
				c.remove(name)
			default:
				c.ensure(name)
			}
			return nil
		}),
		Steps:   steps(create(bucket("a")), remove(bucket("a"))),
		Finally: c.has(),
	}
}

func idSavedAfterItIsMade(c *cloud, buggy bool) informertest.Scenario {
	provision := c.ensure
	if buggy {
		provision = c.create
	}
	return informertest.Scenario{
		Cluster: cluster(),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			if b.Status.ID != "" {
				return nil
			}
			id := provision(b.Name)
			return errOf(o.buckets.ModifyStatus(ctx, b, func(b *Bucket) { b.Status.ID = id }))
		})),
		Steps:   steps(create(bucket("a"))),
		Finally: c.has("a"),
	}
}

func statusBeforeTheWork(c *cloud, buggy bool) informertest.Scenario {
	return informertest.Scenario{
		Cluster: cluster(),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			if b.Status.Ready {
				return nil
			}
			if !buggy {
				c.ensure(b.Name)
			}
			if _, err := o.buckets.ModifyStatus(ctx, b, func(b *Bucket) { b.Status.Ready = true }); err != nil {
				return err
			}
			if buggy {
				c.ensure(b.Name)
			}
			return nil
		})),
		Steps:   steps(create(bucket("a"))),
		Finally: c.has("a"),
	}
}

func finalizerRemovedFirst(c *cloud, buggy bool) informertest.Scenario {
	return informertest.Scenario{
		Cluster: cluster(),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			if !buggy || b.DeletionTimestamp == nil {
				return finalize(ctx, o, c, b)
			}
			if _, err := o.buckets.Modify(ctx, b, func(b *Bucket) { b.Finalizers = nil }); err != nil {
				return err
			}
			c.remove(b.Name)
			return nil
		})),
		Steps:   steps(create(bucket("a")), remove(bucket("a"))),
		Finally: c.has(),
	}
}

func createRepeatedAfterALostReply(_ *cloud, buggy bool) informertest.Scenario {
	return informertest.Scenario{
		Cluster: cluster(),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			if all, err := o.maps.FetchList(ctx, "default", nil); len(all) > 0 || err != nil {
				return err
			}
			cm := configMap(b.Name + "-keys")
			if buggy {
				cm.Name, cm.GenerateName = "", cm.Name+"-"
			}
			passing := func(err error) bool { return !apierrors.IsAlreadyExists(err) }
			return retry.OnError(retry.DefaultBackoff, passing, func() error { return errOf(o.maps.Create(ctx, cm)) })
		})),
		Steps: steps(create(bucket("a"))),
	}
}

func deleteByName(_ *cloud, buggy bool) informertest.Scenario {
	scratch := configMap("notes")
	scratch.Labels = map[string]string{"scratch": "true"}
	return informertest.Scenario{
		Cluster: cluster(bucket("a"), scratch),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			cm, err := o.maps.Fetch(ctx, keyOf("notes"))
			if cm == nil || cm.Labels["scratch"] == "" || !b.Spec.Wipe {
				return err
			}
			if buggy {
				cm = configMap(cm.Name) // It has no UID.
			}
			return o.maps.Delete(ctx, cm)
		})),
		Steps:   steps(together(remove(configMap("notes")), create(configMap("notes"))), setSpec("a", BucketSpec{Wipe: true})),
		Finally: passes, // With no faults there is nothing to write.
	}
}

func cacheThatLagsAnother(_ *cloud, buggy bool) informertest.Scenario {
	return informertest.Scenario{
		Cluster: cluster(),
		// It deletes each ConfigMap that has no Bucket.
		Controller: controller(func(ctx context.Context, o *operator, name string, b *Bucket) error {
			cm, err := o.maps.Get(keyOf(name))
			if cm == nil || b != nil {
				return err
			}
			if !buggy {
				if live, err := o.buckets.GetLive(ctx, keyOf(name)); live != nil || err != nil && !apierrors.IsNotFound(err) {
					return err
				}
			}
			return o.maps.Delete(ctx, cm)
		}),
		Steps: steps(together(create(bucket("a")), create(configMap("a")), create(configMap("orphan")))),
	}
}

func missedState(_ *cloud, buggy bool) informertest.Scenario {
	return informertest.Scenario{
		Cluster: cluster(bucket("a")),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			if buggy && !b.Spec.Wipe {
				return nil // The flag is only up for a while, whereas the count stays.
			}
			return errOf(o.buckets.ModifyStatus(ctx, b, func(b *Bucket) { b.Status.Wipes = b.Spec.Wipes }))
		})),
		Steps: steps(setSpec("a", BucketSpec{Wipe: true, Wipes: 1}), setSpec("a", BucketSpec{Wipes: 1})),
	}
}

func errorIgnored(_ *cloud, buggy bool) informertest.Scenario {
	return informertest.Scenario{
		Cluster: cluster(configMap("old")),
		// It replaces one ConfigMap with another.
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			if err := ensureMap(ctx, o, "new"); err != nil && !buggy {
				return err
			}
			old, err := o.maps.Get(keyOf("old"))
			if old == nil {
				return err
			}
			return o.maps.Delete(ctx, old)
		})),
		Steps: steps(create(bucket("a"))),
		Always: writing(func(ctx context.Context, w *informer.Writer[*corev1.ConfigMap]) error {
			all, err := w.ListLive(ctx, "default", nil)
			if len(all) == 0 && err == nil {
				return errNoMap
			}
			return err
		}),
	}
}

var errNoMap = errors.New("there is no ConfigMap")

func panicOnAnErrorPath(_ *cloud, buggy bool) informertest.Scenario {
	return informertest.Scenario{
		Cluster: cluster(),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			stored, err := o.buckets.ModifyStatus(ctx, b, func(b *Bucket) { b.Status.Ready = true })
			if err != nil && !buggy {
				return err
			}
			return errors.Join(err, ensureMap(ctx, o, stored.Name))
		})),
		Steps: steps(create(bucket("a"))),
	}
}

func memoryLostInACrash(_ *cloud, buggy bool) informertest.Scenario {
	return informertest.Scenario{
		Cluster: cluster(),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			if !buggy {
				return ensureMap(ctx, o, b.Name)
			}
			if o.created[b.Name] {
				return nil
			}
			_, err := o.maps.Create(ctx, configMap(b.Name))
			o.created[b.Name] = err == nil
			return err
		})),
		Steps: steps(create(bucket("a"))),
	}
}

func givesUpTooSoon(_ *cloud, buggy bool) informertest.Scenario {
	var opts []queue.Option
	if buggy {
		opts = append(opts, queue.WithMaxAttempts(2)) // That survives any one fault.
	}
	return informertest.Scenario{
		Cluster: cluster(),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			return ensureMap(ctx, o, b.Name)
		}), opts...),
		Steps: steps(create(bucket("a"))),
	}
}

func generationLeftBehind(_ *cloud, buggy bool) informertest.Scenario {
	return informertest.Scenario{
		Cluster: cluster(bucket("a")),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			if buggy && b.Status.Ready && b.Status.Wipes == b.Spec.Wipes {
				return nil
			}
			b, err := o.buckets.ModifyStatus(ctx, b, func(b *Bucket) {
				if b.Status.Wipes = b.Spec.Wipes; !b.Status.Ready {
					b.Status.Ready, b.Status.ObservedGeneration = true, b.Generation
				}
			})
			if err != nil {
				return err
			}
			return errOf(o.buckets.ModifyStatus(ctx, b, func(b *Bucket) { b.Status.ObservedGeneration = b.Generation }))
		})),
		Steps: steps(setSpec("a", BucketSpec{Wipes: 1})),
	}
}

func stepTripsOverTheDamage(_ *cloud, buggy bool) informertest.Scenario {
	return informertest.Scenario{
		Cluster: cluster(),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			if buggy && b.Status.Ready {
				return nil
			}
			if _, err := o.buckets.ModifyStatus(ctx, b, func(b *Bucket) { b.Status.Ready = true }); err != nil {
				return err
			}
			return ensureMap(ctx, o, b.Name)
		})),
		Steps: steps(create(bucket("a")), writing(func(ctx context.Context, w *informer.Writer[*corev1.ConfigMap]) error {
			return errOf(w.Modify(ctx, configMap("a"), func(cm *corev1.ConfigMap) { cm.Data = map[string]string{"k": "v"} }, informer.OnLatest()))
		})),
	}
}
