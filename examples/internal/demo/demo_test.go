package demo

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/launch"
)

func running(f informer.RunnerFunc) func(*reconq.App) error {
	return func(app *reconq.App) error {
		app.Add(f)
		return nil
	}
}

func TestADemoFailsIfItsStoryOrItsControllerDoes(t *testing.T) {
	broken := errors.New("broken")
	idle := running(func(context.Context) error { return nil })
	start := func(ctx context.Context, d *Demo) { d.Start(ctx) }
	wait := func(ctx context.Context, d *Demo) {
		d.Start(ctx)
		d.Await(ctx, "pigs fly", func() error { return errors.New("they do not") })
	}
	expect := func(ctx context.Context, d *Demo) {
		d.Expect(ctx, "pigs", "fly", func() (string, error) { return "walk", nil })
		d.Check(errors.New("the story went on"))
	}
	for name, c := range map[string]struct {
		setup func(*reconq.App) error
		story Story
		want  string
	}{
		"all is well":        {idle, start, "<nil>"},
		"a wait is in vain":  {idle, wait, "waited 30s until pigs fly: they do not"},
		"the state is wrong": {idle, expect, "waited 30s until pigs fly: pigs walk"},
		"a runner fails":     {running(func(context.Context) error { return broken }), wait, "broken"},
		"the setup fails":    {func(*reconq.App) error { return broken }, start, "broken"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := &Demo{name: "test", setup: c.setup}
				if got := fmt.Sprint(d.tell(t.Context(), c.story)); got != c.want {
					t.Errorf("got %q, want %q", got, c.want)
				}
			})
		})
	}
}

func TestARestartedControllerLeadsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		terms := make(chan struct{}, 2)
		d := &Demo{name: "test", settings: launch.Settings{LeaderElect: true, LeaseNamespace: "default"}, setup: running(func(context.Context) error {
			terms <- struct{}{}
			return nil
		})}
		err := d.tell(t.Context(), func(ctx context.Context, d *Demo) {
			for range 2 {
				d.Stop()
				d.Start(ctx)
				synctest.Wait()
			}
		})
		if err != nil || len(terms) != 2 {
			t.Errorf("got %v after %d terms, want 2", err, len(terms))
		}
	})
}
