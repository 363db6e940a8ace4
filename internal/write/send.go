package write

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/mergepatch"
)

// A payload is the body of a create, an update or a patch.
type payload struct {
	method, contentType string
	data                []byte

	// base is the version on which the write is conditional, or "".
	base string
	// named returns the fields that the request sets, as one object. before is the object
	// that it changes, or nil if that is not known.
	named func(before mergepatch.Document) mergepatch.Document
}

// send makes a write that answers with the object, and tells the run and the caches of it.
// Every verb but Delete ends here.
func (c *Call) send(ctx context.Context, p payload) (api.Object, error) {
	c.seekRival(ctx)
	write := c.Caches.BeginWrite(c.Resource, c.Key)
	reply, err := c.sendStrictly(ctx, p)
	if err != nil {
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			write.Conflicted(p.base)
		}
		return nil, c.explainReplacement(err)
	}

	var result cache.Result
	// Any other subresource, such as scale, may answer with a kind of its own.
	direct := c.Options.Subresource == "" || c.Options.Subresource == "status" || reply.Kind == c.Resource.Kind
	if direct {
		result, err = c.decode(reply)
	} else {
		result, err = c.read(ctx, c.request(http.MethodGet))
	}
	if err != nil {
		return nil, fmt.Errorf("the write may have succeeded, but %w", err)
	}
	switch {
	case c.Options.DryRun:
	case direct:
		c.showResult(ctx, write, p, result, reply.Created)
	default:
		c.Written.Add(result.Object.GetUID(), result.Object.GetResourceVersion())
		write.Wrote(result)
	}
	return result.Object, nil
}

// showResult tells the run and the caches of the object with which a write was answered.
func (c *Call) showResult(ctx context.Context, write *cache.Write, p payload, result cache.Result, is201 bool) {
	version := result.Object.GetResourceVersion()
	created := c.Options.Subresource == "" && (p.method == http.MethodPost || is201)
	result.IsNew = created || p.base != "" && p.base != version
	c.noteWrite(ctx, write, p, result, created)
	c.Written.Add(result.Object.GetUID(), version)
	write.Wrote(result)
}

// sendStrictly has the server refuse fields that it does not know, and would drop. That also
// refuses those with nothing in them, so the request is then repeated without the check.
func (c *Call) sendStrictly(ctx context.Context, p payload) (api.Reply, error) {
	o := &c.Options
	req := c.request(p.method)
	req.Subresource, req.ContentType, req.Body, req.Params = o.Subresource, p.contentType, p.data, url.Values{}
	if o.Manager != "" {
		req.Params.Set("fieldManager", o.Manager)
	}
	if o.Force {
		req.Params.Set("force", "true")
	}
	if o.DryRun {
		req.Params.Set("dryRun", metav1.DryRunAll)
	}
	// An apply is always strict, and protobuf cannot be.
	if p.contentType == string(types.ApplyPatchType) || p.contentType == runtime.ContentTypeProtobuf {
		return c.Conn.Do(ctx, req)
	}

	if !o.AllowUnknown {
		req.Params.Set("fieldValidation", metav1.FieldValidationStrict)
		reply, err := c.Conn.Do(ctx, req)
		unknown := api.UnknownFields(err)
		if len(unknown) == 0 {
			return reply, err
		}
		named := p.named(nil)
		unknown = slices.DeleteFunc(unknown, func(path string) bool { return c.schema().IsEmptyAt(named, path) })
		if len(unknown) > 0 {
			return reply, fmt.Errorf("the server would drop %s, which it does not know; update its CRD, or pass AllowUnknown: %w", strings.Join(unknown, ", "), err)
		}
	}
	req.Params.Set("fieldValidation", metav1.FieldValidationIgnore)
	return c.Conn.Do(ctx, req)
}
