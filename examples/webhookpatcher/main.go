// Webhookpatcher keeps the caBundle of admission webhooks equal to a PEM file.
//
//	webhookpatcher -ca-bundle /ca/ca.crt -revision canary
//	webhookpatcher -demo
//
// It patches the mutating and validating configurations that have the label
// reconq.example.com/revision with its revision. If one also holds someone else's
// webhooks, name your own with -webhook-suffix.
//
// The file, of up to 1 MiB, is read every -read-period, so it may be a mounted Secret;
// otherwise replace it by a rename, so that half of it is never seen. Only its
// certificates are published, as plain PEM: never a key, a comment or a certificate
// that is commented out with #. A block that is damaged, or of another kind such as
// PKCS7, makes the whole file invalid. That is an error at the start. Later it is
// logged, and the last good bundle stays in force.
//
// It teaches how to feed a queue from outside the cluster, WithRateLimiter for a
// retry schedule of one's own, and WithMinInterval to bound a fight between
// replicas that see different files.
package main

import (
	"flag"
	"time"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo"
)

func main() {
	var o options
	flag.StringVar(&o.caBundle, "ca-bundle", "", "PEM `file` with the certificates that the API server is to trust")
	flag.StringVar(&o.revision, "revision", "default", "patch the configurations whose label "+revisionLabel+" has this `value`")
	flag.StringVar(&o.suffix, "webhook-suffix", "", "patch only the webhooks whose names are in this `domain` (default: all)")
	flag.DurationVar(&o.readPeriod, "read-period", time.Second, "how often the file is read")
	demo.Main("webhookpatcher", o.setup, o.story)
	reconq.Main("webhookpatcher", o.setup)
}
