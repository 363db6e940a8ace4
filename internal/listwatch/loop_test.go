package listwatch_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
)

func TestAWatchFollowsTheListAndIsResumedFromItsLastEvent(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.on("watch", lasting(minute, event("MODIFIED", object("a", "6")), event("BOOKMARK", object("", "9"))), open())
		r.start()
		r.expect(0, "list, watch 5, LISTED 5, OK, EVENT 6, BOOKMARK 9")
		r.expect(minute, "watch 9, check, OK")
	})
}

func TestAStreamedListGoesOnAsTheWatch(t *testing.T) {
	withStreamedLists(t, func(r *rig) {
		r.on("stream", open(endOfList("5"), event("ADDED", object("b", "6"))))
		r.start()
		r.expect(minute, "stream, LISTED 5, OK, EVENT 6")
	})
}

func TestAListThatCannotBeStreamedIsAskedForPlainly(t *testing.T) {
	for name, stream := range map[string]reply{
		"unknown parameter": refuse(422), "no right to watch": refuse(403), "error event": body(event("ERROR", status(500))),
		"cut": body(""), "plain watch": open(event("BOOKMARK", object("", "5"))), "silence": open(), "reset": breakWith(syscall.ECONNRESET),
	} {
		t.Run(name, func(t *testing.T) {
			withStreamedLists(t, func(r *rig) {
				r.on("stream", stream)
				r.start()
				r.expect(minute, "stream, list, watch 5, LISTED 5, OK")
			})
		})
	}
}

func TestAnErrorEventLeadsToAListUnlessTheServerIsBusy(t *testing.T) {
	const relist = "list 5, watch 5, LISTED 5, OK"
	for code, want := range map[int]string{
		0: "FAILED, " + relist, 400: "FAILED, " + relist, 401: "FAILED, " + relist, 404: "FAILED, " + relist, 500: "FAILED, " + relist, 504: "FAILED, " + relist,
		410: relist, 429: "FAILED, watch 5, check, OK",
	} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			withPlainLists(t, func(r *rig) {
				r.on("watch", body(event("ERROR", status(code))), open())
				r.start()
				r.expect(second, "list, watch 5, LISTED 5, OK, "+want)
			})
		})
	}
}

func TestAWatchThatSendsNonsenseLeadsToAList(t *testing.T) {
	for _, nonsense := range []string{"<html>", event("RENAMED", "{}"), event("ADDED", `{"metadata":7}`)} {
		withPlainLists(t, func(r *rig) {
			r.on("watch", body(nonsense), open())
			r.start()
			r.expect(second, "list, watch 5, LISTED 5, OK, FAILED, list 5, watch 5, LISTED 5, OK")
		})
	}
}

func TestAServerThatIsDownOrBusyIsNeverAskedForAList(t *testing.T) {
	for _, outage := range []reply{breakWith(syscall.ECONNREFUSED), refuse(429)} {
		withPlainLists(t, func(r *rig) {
			r.on("watch", outage)
			r.start()
			if lines := r.after(hour); count(lines, "list") != 1 || count(lines, "watch") > 800 {
				r.Errorf("%d lists and %d watches in an hour", count(lines, "list"), count(lines, "watch"))
			}
			r.on("watch", open())
			r.expect(minute, "watch 5, check, OK")
		})
	}
}

func TestOneListFollowsAnOutageButNoneABusyServer(t *testing.T) {
	for code, want := range map[int]int{503: 1, 429: 0} {
		withPlainLists(t, func(r *rig) {
			r.on("watch", refuse(code), refuse(code), open())
			r.start()
			r.expect(minute, "list, watch 5, LISTED 5, FAILED, watch 5, FAILED, watch 5, check, OK")
			if soon, later := count(r.after(10*minute), "list"), count(r.after(2*hour), "list"); soon != want || later != 0 {
				r.Errorf("after a %d, %d lists in 10 minutes, and %d in the next 2 hours", code, soon, later)
			}
		})
	}
}

func TestTheFifthWatchThatFailsToOpenLeadsToAList(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.on("watch", refuse(500), refuse(400), refuse(503), breakWith(syscall.ECONNRESET), refuse(500), open())
		r.start()
		r.expect(minute, "list, watch 5, LISTED 5, FAILED, "+strings.Repeat("watch 5, FAILED, ", 3)+"watch 5, POLLING, list 5, watch 5, LISTED 5, OK")
	})
}

func TestACollectionThatCannotBeWatchedIsListedAfterEachBackoff(t *testing.T) {
	for name, prepare := range map[string]func(*rig){
		"403":            func(r *rig) { r.on("watch", refuse(403)) },
		"405":            func(r *rig) { r.on("watch", refuse(405)) },
		"500":            func(r *rig) { r.on("watch", refuse(500)) },
		"closes":         func(r *rig) { r.on("watch", body("")) },
		"error events":   func(r *rig) { r.on("watch", body(event("ERROR", status(500)))) },
		"not discovered": func(r *rig) { r.verbs = `["list"]` },
	} {
		t.Run(name, func(t *testing.T) {
			withStreamedLists(t, func(r *rig) {
				r.on("stream", refuse(403))
				prepare(r)
				r.start()
				r.after(5 * minute)
				lines := r.after(hour)
				lists := count(lines, "LISTED")
				if lists < 99 || lists > 121 || count(lines, "POLLING") != lists || count(lines, "OK")+count(lines, "FAILED")+count(lines, "stream") > 0 {
					r.Errorf("%d lists in an hour, which begins %q", lists, lines[:min(len(lines), 10)])
				}
			})
		})
	}
}

func TestPollingEndsOnceAWatchIsAllowed(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.on("watch", refuse(403))
		r.start()
		r.after(hour)
		r.on("watch", open())
		r.expect(minute, "list 5, watch 5, LISTED 5, OK")
		if lists := count(r.after(hour), "list"); lists > 0 {
			r.Errorf("%d more lists", lists)
		}
	})
}

func TestWatchesThatEndEarlyAndEmptyLeadToAList(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.on("watch", lasting(30*second))
		r.start()
		r.expect(151*second, "list, watch 5, LISTED 5, OK, "+strings.Repeat("watch 5, check, OK, ", 4)+"list 5, watch 5, LISTED 5, OK")
	})
}

func TestWatchesOfAQuietCollectionLeadToNoList(t *testing.T) {
	for _, watch := range []reply{open(), lasting(30*second, event("BOOKMARK", object("", "5")))} {
		withPlainLists(t, func(r *rig) {
			r.on("watch", watch)
			r.start()
			if lines := r.after(2 * hour); count(lines, "list") != 1 || count(lines, "FAILED") > 0 {
				r.Errorf("%d lists and %d failures", count(lines, "list"), count(lines, "FAILED"))
			}
		})
	}
}

func TestAWatchWhoseHeadersComeOnlyWithItsEndIsNoFailure(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.on("watch", func(req *http.Request) (*http.Response, error) {
			_, _ = pause{req.Context(), timeoutOf(req)}.Read(nil)
			return body("")(req)
		})
		r.start()
		r.expect(second, "list, watch 5, LISTED 5")
		if lines := r.after(2 * hour); count(lines, "list")+count(lines, "FAILED")+count(lines, "POLLING") > 0 {
			r.Errorf("the transcript is %q", lines)
		}
	})
}

func TestTheListIsRepeatedAboutEveryTwelveHours(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.start()
		if early, onTime := count(r.after(10*hour), "list"), count(r.after(4*hour), "list"); early != 1 || onTime != 1 {
			r.Errorf("%d lists in the first 10 hours, and %d in the next 4", early, onTime)
		}
	})
}

func TestAServerThatLagsIsNotTakenForARestoredOne(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.on("watch", body(event("ADDED", object("b", "6"))), open())
		r.on("check", list("5"), list("5"), list("5"), list("5"), list("6"))
		r.start()
		r.expect(minute, "list, watch 5, LISTED 5, OK, EVENT 6, watch 6, check, check, check, check, check, OK")
	})
}

func TestAListFromALaggingServerIsAskedForAgainWithAVersion(t *testing.T) {
	withStreamedLists(t, func(r *rig) {
		r.on("stream", body(endOfList("5")+event("ADDED", object("b", "6"))+event("ERROR", status(410))), open(endOfList("5")))
		r.on("list", list("6"))
		r.start()
		r.expect(minute, "stream, LISTED 5, OK, EVENT 6, stream, list 6, watch 6, LISTED 6, OK")
	})
}

func TestAServerThatLacksAnOldVersionHasBeenRestored(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.on("watch", lasting(minute), open())
		r.on("check", list("3"))
		r.start()
		r.after(0)
		r.on("list", list("3"))
		r.expect(2*minute, "watch 5, check, RESTORED 1, list 1, watch 3, LISTED 3, OK")
	})
}

func TestAListThatIsOlderThanAnOldVersionRevealsARestore(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.on("list", list("5"), list("3"))
		r.start()
		r.after(minute)
		r.loop.Relist()
		r.expect(minute, "list, RESTORED 1, list, watch 3, LISTED 3, OK")
	})
}

func TestAWatchIsResumedIfTheServerRefusesTheCheckOfItsVersion(t *testing.T) {
	for _, code := range []int{400, 403} {
		withPlainLists(t, func(r *rig) {
			r.on("watch", lasting(minute), open())
			r.on("check", refuse(code))
			r.start()
			r.expect(2*minute, "list, watch 5, LISTED 5, OK, watch 5, check, OK")
		})
	}
}

func TestAListFromAVersionThatTheServerRefusesIsRepeatedWithNone(t *testing.T) {
	for code, between := range map[int]string{410: "", 400: "FAILED, ", 500: "FAILED, "} {
		withPlainLists(t, func(r *rig) {
			r.on("watch", refuse(410), open())
			r.on("list", list("5"), refuse(code), list("7"))
			r.start()
			r.expect(minute, "list, watch 5, LISTED 5, list 5, "+between+"list, watch 7, LISTED 7, OK")
		})
	}
}

func TestPagesThatWereNotAskedForAreFollowedAndABusyOneIsRepeated(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.on("list", body(`{"metadata":{"continue":"more"},"items":[]}`), refuse(429), list("5"))
		r.start()
		r.expect(second, "list, list more, FAILED, list more, watch 5, LISTED 5, OK")
	})
}

func TestAServerThatRepeatsAPageFailsTheList(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.on("list", body(`{"metadata":{"continue":"more"},"items":[]}`))
		r.start()
		r.expect(0, "list, list more, FAILED")
	})
}

func TestAnEmptyListNeedsNoItems(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.on("list", body(`{"kind":"ThingList","apiVersion":"v1","metadata":{"resourceVersion":"5"}}`))
		r.start()
		r.expect(0, "list, watch 5, LISTED 5, OK")
	})
}

func TestRelistAndReconnectInterruptAWatch(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.start()
		r.after(0)
		r.loop.Reconnect()
		r.expect(0, "watch 5, check, OK")
		r.loop.Relist()
		r.expect(0, "list, watch 5, LISTED 5, OK")
	})
}

func TestAWatchIsTriedAgainIfTheListInItsPlaceFailsToo(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.on("watch", refuse(502), refuse(502), refuse(502), refuse(502), refuse(502), open())
		r.on("list", list("5"), refuse(502))
		r.start()
		r.expect(minute, "list, watch 5, LISTED 5, FAILED, "+strings.Repeat("watch 5, FAILED, ", 3)+"watch 5, POLLING, list 5, FAILED, watch 5, check, OK")
	})
}

func TestRecheckTakesThePlaceOfEachList(t *testing.T) {
	withStreamedLists(t, func(r *rig) {
		failure := errors.New("not yet")
		r.loop.Recheck = func(_ context.Context, version string) (err error) {
			r.note("RECHECK", version)
			err, failure = failure, nil
			return err
		}
		r.on("watch", refuse(410), open())
		r.start()
		const round = "check, RECHECK 100, watch 100, LISTED 100, "
		r.expect(minute, "check, RECHECK 100, FAILED, "+round+round+"OK")
	})
}

func TestARestoreIsReportedBeforeARecheck(t *testing.T) {
	withPlainLists(t, func(r *rig) {
		r.loop.Recheck = func(_ context.Context, version string) error {
			r.note("RECHECK", version)
			return nil
		}
		r.on("check", list("100"), list("3"))
		r.start()
		r.after(minute)
		r.loop.Relist()
		r.expect(minute, "check, RESTORED 1, check, RECHECK 3, watch 3, LISTED 3, OK")
	})
}
