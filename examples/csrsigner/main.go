// Csrsigner issues X.509 certificates for the approved CertificateSigningRequests
// of one signer name.
//
//	csrsigner -signer-name example.com/reconq -ca-cert ca.crt -ca-key ca.key
//	csrsigner -demo
//
// Keys may be RSA (2048 bits or more), ECDSA or Ed25519. A certificate has its
// request's subject, alternative names, usages and expirationSeconds (a year by
// default), but is never a CA and never outlives the signer's own. A request that
// can never be signed gets the Failed condition, with the reason.
//
// Deciding who may have which names is the approver's job: the signer trusts it.
// The CA is read once, at start, from PEM files of up to 1 MiB.
package main

import (
	"flag"

	"github.com/reconq/reconq/examples/internal/app"
)

func main() {
	var o options
	flag.StringVar(&o.signerName, "signer-name", "example.com/reconq", "sign the requests that have this spec.signerName")
	flag.StringVar(&o.caCert, "ca-cert", "", "PEM `file` with the CA's certificate, and its chain if it is an intermediate")
	flag.StringVar(&o.caKey, "ca-key", "", "PEM `file` with the CA's private key")
	app.Main(app.Example{Name: "csrsigner", Setup: o.setup, Demo: o.demo})
}
