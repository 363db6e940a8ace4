package explore_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

// call is how a fake cloud's client makes a call that cannot fail by itself.
func call(ctx context.Context, name string, f func()) error {
	return informertest.Outside(ctx, name, func() error {
		f()
		return nil
	})
}

func (c *cloud) find(ctx context.Context, name string) (found bool, err error) {
	err = call(ctx, "find disk", func() {
		for _, other := range c.list() {
			found = found || other == name
		}
	})
	return found && err == nil, err
}

func (c *cloud) rename(id, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.names[id] = name
}

// provisions returns a scenario in which provision is to leave one disk in the cloud for a Bucket.
func provisions(c *cloud, provision func(ctx context.Context, name string) error) informertest.Scenario {
	return informertest.Scenario{
		Cluster:    cluster(),
		Controller: controller(whileItExists(func(ctx context.Context, _ *operator, b *Bucket) error { return provision(ctx, b.Name) })),
		Steps:      steps(create(bucket("a"))),
		Finally:    c.has("a"),
	}
}

// A disk is found by its tag, so one that has yet to get its tag is lost. The twin tags it at its creation.
func crashBetweenTwoCalls(c *cloud, buggy bool) informertest.Scenario {
	return provisions(c, func(ctx context.Context, name string) error {
		if found, err := c.find(ctx, name); found || err != nil {
			return err
		}
		if !buggy {
			return call(ctx, "create disk", func() { c.create(name) })
		}
		var id string
		if err := call(ctx, "create disk", func() { id = c.create("untagged") }); err != nil {
			return err
		}
		return call(ctx, "tag disk", func() { c.rename(id, name) })
	})
}

// The bug is to try again at once, and not to look first.
func callRepeatedAfterALostReply(c *cloud, buggy bool) informertest.Scenario {
	return provisions(c, func(ctx context.Context, name string) error {
		if found, err := c.find(ctx, name); found || err != nil {
			return err
		}
		err := call(ctx, "create disk", func() { c.create(name) })
		if err != nil && buggy {
			err = call(ctx, "create disk", func() { c.create(name) })
		}
		return err
	})
}

// A deferred call removes the scratch disk after every failure, but a killed process defers nothing.
// The twin removes scratch disks at the start of each run too.
func cleanUpOnlyOnAnErrorPath(c *cloud, buggy bool) informertest.Scenario {
	return provisions(c, func(ctx context.Context, name string) (err error) {
		if !buggy {
			if err := call(ctx, "delete scratch disks", func() { c.remove("scratch") }); err != nil {
				return err
			}
		}
		if found, err := c.find(ctx, name); found || err != nil {
			return err
		}
		var id string
		defer func() {
			if err != nil { // The clean-up has a context of its own, as it must to outlast a timeout.
				err = errors.Join(err, call(context.Background(), "delete disk", func() { c.removeIf(id, "scratch") }))
			}
		}()
		if err := call(ctx, "create disk", func() { id = c.create("scratch") }); err != nil {
			return err
		}
		return call(ctx, "copy disk", func() { c.rename(id, name) })
	})
}

func (c *cloud) removeIf(id, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.names[id] == name {
		delete(c.names, id)
	}
}

func failedLookupTakenForAbsence(c *cloud, buggy bool) informertest.Scenario {
	return informertest.Scenario{
		Cluster: cluster(),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			return o.buckets.Finalize(ctx, b, informer.Finalizer[*Bucket]{
				Name: finalizer,
				Work: func(ctx context.Context, b *Bucket) error {
					return call(ctx, "ensure disk", func() { c.ensure(b.Name) })
				},
				CleanUp: func(ctx context.Context, b *Bucket) error {
					found, err := c.find(ctx, b.Name)
					if !found && buggy {
						return nil
					}
					if !found {
						return err
					}
					return call(ctx, "delete disk", func() { c.remove(b.Name) })
				},
			})
		})),
		Steps:   steps(create(bucket("a")), remove(bucket("a"))),
		Finally: c.has(),
	}
}

// A task's result is kept only in memory, so a restart runs the task again.
func taskCannotBearARestart(c *cloud, buggy bool) informertest.Scenario {
	backUp := c.ensure
	if buggy {
		backUp = c.create
	}
	return informertest.Scenario{
		Cluster: cluster(),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			if b.Status.ID != "" {
				return nil
			}
			id, err := queue.Task(ctx, "backup", b.UID, func(ctx context.Context) (id string, err error) {
				err = call(ctx, "take backup", func() {
					time.Sleep(20 * time.Second)
					id = backUp("backup")
				})
				return id, err
			})
			if err != nil {
				return err
			}
			return errOf(o.buckets.ModifyStatus(ctx, b, func(b *Bucket) { b.Status.ID = id }))
		})),
		Steps:   steps(create(bucket("a"))),
		Finally: c.has("backup"),
	}
}

func TestOutsideOnlyCallsItsFunctionWhenNothingIsExplored(t *testing.T) {
	if err := informertest.Outside(t.Context(), "call", func() error { return errBroken }); !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheControllersOutsideCallsGetFaults(t *testing.T) {
	calls := func(ctx context.Context, _ *rest.Config) error { return call(ctx, "theirs", func() {}) }
	runs := 0
	informertest.Explore(t, func() informertest.Scenario {
		runs++
		return informertest.Scenario{
			Controller: idle, Steps: steps(together(calls, create(configMap("a")))), Background: steps(calls), Finally: calls,
			Always: func(_ context.Context, cfg *rest.Config) error { return calls(context.Background(), cfg) },
		}
	})
	if want := 2 + 1; runs != want { // There are two clean runs, and one in which the controller is down.
		t.Errorf("there were %d runs, want %d", runs, want)
	}
}

func TestAlwaysSeesWhatAnOutsideCallDid(t *testing.T) {
	got := informertest.Findings(t, func() informertest.Scenario {
		c := newCloud()
		s := provisions(c, func(ctx context.Context, name string) error {
			return errors.Join(call(ctx, "create disk", func() { c.create(name) }), call(ctx, "delete disk", func() { c.remove(name) }))
		})
		s.Always, s.Finally = c.has(), c.has()
		return s
	})
	if len(got) != 1 || !strings.HasPrefix(got[0].Err.Error(), "Always failed") || !strings.Contains(got[0].Err.Error(), "(outside) create disk") {
		t.Errorf("got %v", got)
	}
}

// The Background marks each ConfigMap as seen, and the controller waits for that.
func TestTheBackgroundRunsThroughoutAndGetsNoFaults(t *testing.T) {
	var late atomic.Int32
	informertest.Explore(t, func() informertest.Scenario {
		return informertest.Scenario{
			Cluster: cluster(),
			Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
				cm, err := o.maps.Fetch(ctx, keyOf(b.Name))
				if cm == nil {
					return errors.Join(err, errOf(o.maps.Create(ctx, configMap(b.Name))))
				}
				return errOf(o.buckets.ModifyStatus(ctx, b, func(b *Bucket) { b.Status.Ready = cm.Data["seen"] != "" }))
			})),
			Background: steps(func(ctx context.Context, cfg *rest.Config) error {
				client, err := informer.NewClient(cfg)
				if err != nil {
					return err
				}
				maps := informer.New[*corev1.ConfigMap](client)
				maps.AddEventHandler(handler.ObjectHandler(func(cm *corev1.ConfigMap) {
					if cm.Data != nil {
						return
					}
					if time.Since(cm.CreationTimestamp.Time) > 2*time.Second {
						late.Add(1)
					}
					_, _ = maps.Modify(ctx, cm, func(cm *corev1.ConfigMap) { cm.Data = map[string]string{"seen": "yes"} }) // Finally sees a failure.
				}))
				return client.Run(ctx)
			}),
			Steps: steps(create(bucket("a"))),
			Finally: writing(func(ctx context.Context, w *informer.Writer[*Bucket]) error {
				if b, err := w.GetLive(ctx, keyOf("a")); err != nil || !b.Status.Ready {
					return errors.Join(err, errors.New("the Bucket is not ready"))
				}
				return nil
			}),
		}
	})
	if late.Load() > 0 {
		t.Errorf("a hold made the Background late %d times", late.Load())
	}
}
