package explore

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
)

// The settings are environment variables, since go test refuses a flag that one of its
// packages does not define.
const (
	seedVariable  = "RECONQ_EXPLORE_SEED"
	pairsVariable = "RECONQ_EXPLORE_PAIRS"
	planVariable  = "RECONQ_EXPLORE_PLAN"
)

const defaultSeed, defaultPairs = 1, 10

type settings struct {
	seed, pairs int
	replay      string // the ID of the only plan to try, or empty
}

func readSettings() (settings, error) {
	seed, seedErr := readCount(seedVariable, defaultSeed)
	pairs, pairsErr := readCount(pairsVariable, defaultPairs)
	return settings{seed: seed, pairs: pairs, replay: os.Getenv(planVariable)}, errors.Join(seedErr, pairsErr)
}

func readCount(variable string, otherwise int) (int, error) {
	text := cmp.Or(os.Getenv(variable), strconv.Itoa(otherwise))
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s=%q: want a whole number that is not negative", variable, text)
	}
	return n, nil
}

// replayCommand returns the shell command that tries only one plan, in only the test t.
func replayCommand(t *testing.T, p plan) string {
	levels := strings.Split(t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "'", `\x27`) + "$"
	}
	return fmt.Sprintf("%s=%s go test -run '%s' %s", planVariable, p.id(), strings.Join(levels, "/"), testedPackage())
}

// testedPackage returns the import path of the package whose tests are running.
func testedPackage() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasSuffix(info.Path, ".test") {
		return strings.TrimSuffix(info.Path, ".test")
	}
	return "."
}
