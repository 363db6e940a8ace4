package write

import (
	"slices"

	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/mergepatch"
)

const (
	logLevel       = 2
	maxLoggedPaths = 50
)

// log writes a line for a write that succeeded. The line has paths, and never values, which may be secret.
func (c *Call) log(logger klog.Logger, p payload, a answer, effect cache.Effect) {
	ref := klog.KRef(c.Key.Namespace, c.Key.Name)
	if obj := a.Result.Object; obj != nil {
		ref = klog.KObj(obj) // The server may have chosen the name.
	}
	values := []any{"kind", c.Resource.Kind, "object", ref}
	if c.Options.Subresource != "" {
		values = append(values, "subresource", c.Options.Subresource)
	}

	switch {
	case p.removed != nil:
		logger.Info("Deleted an object", values...)
	case c.hasCreated(p, a.reply):
		logger.Info("Created an object", values...)
	default:
		if compared := compareAround(p, a.Result.Object, effect); compared.before != nil {
			values = append(values, "changed", firstPaths(mergepatch.Differences(compared.before, compared.after)))
		} else if p.named != nil { // The object is not known as it was, so the request must do.
			values = append(values, "sent", firstPaths(mergepatch.Differences(nil, mergepatch.WithoutBookkeeping(p.named(nil)))))
		}
		logger.Info("Wrote an object", values...)
	}
}

func firstPaths(paths []string) []string {
	if slices.Sort(paths); len(paths) > maxLoggedPaths {
		return append(paths[:maxLoggedPaths], "…")
	}
	return paths
}
