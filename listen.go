package reconq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
)

// listen opens the monitor's port, and returns a runner that serves and then closes it.
func listen(address string, monitor http.Handler) (informer.RunnerFunc, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("-listen: %w", err)
	}
	return func(ctx context.Context) error {
		server := &http.Server{Handler: monitor, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
		defer server.Close()
		defer context.AfterFunc(ctx, func() { server.Close() })()
		klog.FromContext(ctx).Info("Serving the monitor", "url", "http://"+listener.Addr().String())
		err := server.Serve(listener)
		if errors.Is(err, http.ErrServerClosed) {
			return nil
		}
		return fmt.Errorf("-listen: %w", err)
	}, nil
}
