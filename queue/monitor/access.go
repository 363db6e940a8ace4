package monitor

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// proxyHeaders are those by which a proxy says that it passes on someone else's request.
var proxyHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip", "Via"}

// localhost has the addresses that kubectl port-forward connects from. The rest of 127.0.0.0/8 is left
// out, because a mesh's sidecar may pass on the whole network's requests from there, as Istio's does from 127.0.0.6.
var localhost = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// fromLoopback is the default of Config.AllowPage. The peer chooses the headers, Host included, so a header
// can only count against a request.
func fromLoopback(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	isForwarded := slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header.Values(name) != nil })
	return err == nil && slices.Contains(localhost, peer.Addr().Unmap().WithZone("")) && !isForwarded && !isMeantForAnotherHost(r)
}

// isMeantForAnotherHost reports whether r came over a connection, from a sender that asked for a host other than
// its own. That gives away a sidecar that adds no header, and a browser that DNS has rebound to 127.0.0.1.
func isMeantForAnotherHost(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	address, _ := netip.ParseAddr(host) // A name gives the zero address, which is neither of the two below.
	isOwn := strings.EqualFold(host, "localhost") || address.IsLoopback() || address.IsUnspecified()
	return !isOwn && r.Context().Value(http.LocalAddrContextKey) != nil
}

// restricted returns a handler that serves only those who may see the page.
func (m *Monitor) restricted(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !m.config.AllowPage(r) {
			http.Error(w, "forbidden: AllowPage does not admit this request. By default it admits only requests for localhost "+
				"from 127.0.0.1 or ::1, such as those of kubectl port-forward, and nothing that a proxy has forwarded.", http.StatusForbidden)
			return
		}
		serve(w, r)
	}
}
