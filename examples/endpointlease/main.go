// Endpointlease keeps one Service's endpoints equal to its own live replicas, with no
// leader, as the API servers do for the Service "kubernetes".
//
//	endpointlease -service shop/web -ip 192.0.2.1 -port http=8080
//	endpointlease -demo
//
// Each replica renews a Lease for its IP every -period of 10 seconds, with a life of 15. It then
// sets the Service's Endpoints, and the EndpointSlice of the same name, to the IPs of all the
// Leases. A replica that stops deletes its Lease. One that dies has it deleted by the others, so
// the address of the last to die stays. Only a replica that is stopping writes an empty list.
// Under -shadow it neither joins nor leaves, and reports what it would publish for the others.
//
// The Service must exist and have no selector. The slice holds one IP family: IPv6 if every
// address is, and otherwise IPv4. A replica sets the ports only as it starts and stops, so
// replicas with different ports do not fight. To change them, let a new replica start last.
//
// The Leases are in the Service's namespace. Each has the label
// reconq.example.com/endpoint-of=SERVICE, and its IP as the holder. Whoever may create a
// Lease there can direct the Service's traffic.
//
// It teaches replicas that agree through the server alone. No clock is compared with another:
// AddAfter times each version of a Lease, and a delete with IfUnchanged lets the server say
// whether that is still the last. It also shows a runner with last work to do at the stop.
package main

import (
	"flag"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo"
)

func main() {
	var o options
	flag.Func("service", "the Service, as `namespace/name`", o.setService)
	flag.Func("ip", "this replica's `address`", o.setIP)
	flag.Func("port", "a TCP port, as `[name=]number`, with the name that it has in the Service; may be repeated", o.addPort)
	flag.DurationVar(&o.period, "period", defaultPeriod, "the time between renewals; a Lease lives for half as long again")
	demo.Main("endpointlease", o.setup, o.story)
	reconq.Main("endpointlease", o.setup)
}
