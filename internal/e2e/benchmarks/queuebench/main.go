// Queuebench measures package queue beside client-go's rate-limiting workqueue and
// controller-runtime's priority queue, and prints a Markdown table.
//
// All three have default options, no metrics and an empty reconciler. They take
// turns within each round, on a new queue each time, and the table has the median of
// the rounds. Only the ratios from one run mean much.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
)

func main() {
	rounds := flag.Int("rounds", 3, "how many times to measure each case")
	only := flag.String("run", "", "measure only the cases that match this regular expression")
	flag.Parse()
	filter, err := regexp.Compile(*only)
	if err != nil || *rounds < 1 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "queuebench: want a valid -run, a positive -rounds and no arguments")
		os.Exit(2)
	}

	fmt.Printf("%s, %s/%s, GOMAXPROCS %d, median of %d. A ratio is the peer's figure over reconq's: above 1, reconq is ahead.\n\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), *rounds)
	fmt.Println("| Case | Measure | reconq | workqueue | ratio | priority queue | ratio |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|")
	for _, c := range cases() {
		if filter.MatchString(c.name) {
			report(c, *rounds)
		}
	}
}

// report measures one case, and prints a row for each of its measures.
func report(c benchCase, rounds int) {
	keys := makeKeys(c.keys, c.namespaces)
	samples := make([][len(contenders)][]float64, len(c.measures))
	for round := range rounds {
		for turn := range contenders {
			who := (round + turn) % len(contenders)
			runtime.GC()
			for m, value := range c.run(contenders[who], keys) {
				samples[m][who] = append(samples[m][who], value)
			}
		}
	}
	for m, measure := range c.measures {
		ours := quantile(samples[m][0], 0.5)
		fmt.Printf("| %s | %s | %s |", c.name, measure, figure(ours))
		for _, peer := range samples[m][1:] {
			theirs := quantile(peer, 0.5)
			fmt.Printf(" %s | %s |", figure(theirs), ratio(theirs, ours))
		}
		fmt.Println()
	}
}

func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[int(q*float64(len(values)))]
}

func figure(v float64) string {
	if v < 10 {
		return fmt.Sprintf("%.2f", v)
	}
	return fmt.Sprintf("%.0f", v)
}

func ratio(theirs, ours float64) string {
	if ours <= 0 {
		return "n/a"
	}
	return figure(theirs/ours) + "x"
}
