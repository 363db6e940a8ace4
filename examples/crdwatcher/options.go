package main

import (
	"context"
	"fmt"
	"io"
	"log"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
)

type options struct {
	group, annotation, minVersion, await string
	out                                  io.Writer
}

func (o *options) setup(app *reconq.App) error {
	if problems := validation.IsDNS1123Subdomain(o.group); len(problems) > 0 {
		return reconq.FlagErrorf("-group: %q: %s", o.group, problems[0])
	}
	if problems := validation.IsQualifiedName(o.annotation); len(problems) > 0 {
		return reconq.FlagErrorf("-version-annotation: %q: %s", o.annotation, problems[0])
	}
	floor := minimum{annotation: o.annotation}
	if o.minVersion != "" {
		var err error
		floor.version, err = version.Parse(o.minVersion)
		if err != nil {
			return reconq.FlagErrorf("-min-version: %w", err)
		}
	}
	w, q := newWatcher(app.Client, o.group, floor, log.New(o.out, "", 0))
	app.Add(q)
	if o.await == "" {
		return nil
	}

	resource := schema.ParseGroupResource(o.await)
	if resource.Group != o.group {
		return reconq.FlagErrorf("-await: %q is not a resource of -group %s, such as widgets.%[2]s", o.await, o.group)
	}
	arrived := make(chan struct{})
	w.knownOrCall(resource, func() { close(arrived) }) // No resource is known until the queue runs.
	app.Add(informer.RunnerFunc(func(ctx context.Context) error {
		select {
		case <-arrived:
			return reconq.ErrDone
		case <-ctx.Done():
			return nil
		}
	}))
	return nil
}

// A minimum is the oldest release of a CRD that will do. With no version, any will.
type minimum struct {
	annotation string
	version    *version.Version
}

// check says why a CRD with these annotations is to be ignored, or returns nil.
func (m minimum) check(annotations map[string]string) error {
	if m.version == nil {
		return nil
	}
	v, err := version.Parse(annotations[m.annotation])
	switch {
	case err != nil:
		return fmt.Errorf("its annotation %s is missing or not a version", m.annotation)
	case v.LessThan(m.version):
		return fmt.Errorf("its version %v is below %v", v, m.version)
	}
	return nil
}
