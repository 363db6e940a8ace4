package informer

import "context"

// Refresh has every informer list again, and returns once no cache can show a state from before the call.
// Handlers may still have events to take. A lease.Leader does this by itself. Under any other election, call
// Refresh after winning and before acting, since a watch may have yet to bring the last leader's writes.
//
// It waits for a slow list. It fails if ctx ends, if the Client stops, or if an informer that [Client.Run]
// requires has been failing for the start timeout. Any other informer that fails to list is unavailable until
// it has listed.
func (c *Client) Refresh(ctx context.Context) error { return c.caches.Refresh(ctx) }
