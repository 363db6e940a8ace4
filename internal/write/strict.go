package write

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
)

// sendStrictly asks the server to refuse the fields that it does not know, and would otherwise drop.
// The server also refuses an unknown field that is empty. Nothing is lost with such a field, so the
// request is then repeated without the check.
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
