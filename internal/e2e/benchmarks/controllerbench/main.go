// Controllerbench runs one controller on reconq, client-go, controller-runtime and the
// bridge between the first and the last, and prints Markdown tables of what each costs.
// It also draws the chart of heap for each Pod.
//
// Every measurement has a new process, with no client-side rate limit. The
// controller and children sections use a real kube-apiserver. The others use a source
// that replays encoded objects over TLS and HTTP/2 on loopback, so that the client is the
// bottleneck.
// The largest run needs about 8 GB. Peak RSS is measured only on Linux.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"time"
)

var (
	only      = flag.String("run", "", "measure only the sections that match: controller, scale, heap, types, calls, children, secrets, churn, peak")
	who       = flag.String("contenders", "", "measure only the contenders that match")
	which     = flag.String("shapes", "", "in the types and calls sections, measure only the objects that match")
	rounds    = flag.Int("rounds", 3, "how many times to repeat what is timed")
	size      = flag.Float64("size", 1, "multiply every number of objects by this")
	chartPath = flag.String("chart", "../../docs/memory.svg", "where a full-size heap section draws its chart; empty for nowhere")
	profiles  = flag.String("profiles", "", "a `folder` for each contender's last CPU and heap profile")
)

var sections = []struct {
	name string
	run  func(*podMaker)
}{
	{"controller", wholeController},
	{"scale", scale},
	{"heap", heapPerPod},
	{"types", eachType},
	{"calls", eachCall},
	{"children", childCalls},
	{"secrets", randomSecrets},
	{"churn", churn},
	{"peak", peaks},
}

func main() {
	log.SetFlags(0)
	if job := os.Getenv(jobVariable); job != "" {
		serveProbe(job)
		return
	}
	flag.Parse()
	filter, err := regexp.Compile(*only)
	if err != nil || *rounds < 1 || *size < 0.01 || flag.NArg() > 0 {
		log.Fatal("controllerbench: want a valid -run, a positive -rounds, a -size of 0.01 or more and no arguments")
	}
	fmt.Printf("%s, %s/%s, GOMAXPROCS %d. A MB is 1,000,000 bytes.\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
	pods := newPodMaker()
	for _, s := range sections {
		if filter.MatchString(s.name) {
			start := time.Now()
			s.run(pods)
			log.Printf("(%s took %v)", s.name, time.Since(start).Round(time.Second))
		}
	}
}

func scaled(objects int) int { return int(float64(objects) * *size) }

// check panics, since no figure is worth having after an error, and deferred
// calls must still stop the servers.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func must[T any](v T, err error) T {
	check(err)
	return v
}
