// Csrsigner issues X.509 certificates for the approved CertificateSigningRequests
// of its signer names.
//
//	csrsigner -signer-name example.com/reconq -ca-cert ca.crt -ca-key ca.key
//	csrsigner -demo
//
// Keys may be RSA (2048 bits or more), ECDSA or Ed25519. A certificate has its
// request's subject, alternative names, usages and expirationSeconds. It is never
// a CA, lasts no longer than -max-lifetime (a year by default), and never outlives the
// signer's own. A request that can never be signed gets the Failed condition, with
// the reason.
//
// Deciding who may have which names is the approver's job: the signer trusts it.
//
// The CA is read for each request, from PEM files of up to 1 MiB, so they may be a
// mounted Secret that is renewed. Of several certificates for the key, the current one
// that lasts longest signs. Files that cannot be used are an error at the start; later,
// requests wait until the files are mended.
package main

import (
	"flag"
	"time"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo"
)

func main() {
	var o options
	flag.StringVar(&o.signerNames, "signer-name", "example.com/reconq", "sign the requests whose spec.signerName is one of these `names`, separated by commas")
	flag.DurationVar(&o.maxLifetime, "max-lifetime", 365*24*time.Hour, "the longest that a certificate lasts, and what a request gets if it names no expirationSeconds")
	flag.StringVar(&o.caCert, "ca-cert", "", "PEM `file` with the CA's certificate, and its chain if it is an intermediate")
	flag.StringVar(&o.caKey, "ca-key", "", "PEM `file` with the CA's private key")
	demo.Main("csrsigner", o.setup, o.story)
	reconq.Main("csrsigner", o.setup)
}
