package queue_test

import (
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reconq/reconq/queue"
)

func TestHungRunIsLoggedAfterAMinuteAndEachTimeThatDoubles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(20*time.Minute, succeed[string]), queue.WithWorkers(2))
		r.start()
		r.Add("a")
		pass(5*time.Minute + 30*time.Second)
		r.Add("b")
		pass(24 * time.Hour)

		var got []string
		for _, line := range r.logged("") {
			parts := regexp.MustCompile(`Run is slow.* key="(.)" .*age="(\w+)"`).FindStringSubmatch(line)
			got = append(got, parts[1]+" "+parts[2])
		}
		equal(t, "lines", got, []string{"a 1m0s", "a 2m0s", "a 4m0s", "b 1m0s", "b 2m0s", "a 8m0s", "b 4m0s", "b 8m0s", "a 16m0s", "b 16m0s"})
	})
}

func TestRunsOfUnderAMinuteAreNotLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(59*time.Second, succeed[int]))
		addRange(r, 0, 100)
		r.start()
		pass(2 * time.Hour)
		equal(t, "runs", len(r.take()), 100)
		equal(t, "log", r.logged(""), nil)
	})
}
