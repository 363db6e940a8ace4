package monitor

import (
	"net/http"
	"net/netip"
)

// fromLoopback is the default of Config.AllowPage. It reads no header, since the peer
// chooses those.
func fromLoopback(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && peer.Addr().Unmap().IsLoopback()
}

const pageRefusal = "forbidden: monitor.Config.AllowPage does not admit this request. " +
	"By default it admits only loopback peers, such as kubectl port-forward."
