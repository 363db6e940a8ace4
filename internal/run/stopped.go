package run

import (
	"context"
	"errors"
)

// Stopped reports whether a runner's error says only that ctx has ended, and so is
// no failure.
func Stopped(ctx context.Context, err error) bool {
	return errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))
}
