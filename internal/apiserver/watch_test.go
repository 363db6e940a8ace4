package apiserver_test

import (
	"context"
	"io"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/apiserver"
)

var streamingList = metav1.ListOptions{
	SendInitialEvents:    new(true),
	AllowWatchBookmarks:  true,
	ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
}

func TestAWatchReplaysFromItsVersion(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		a := f.add("a")
		f.add("b")
		check(f.maps.Delete(t.Context(), "a", remove))
		saw(t, f.watch(metav1.ListOptions{ResourceVersion: a.ResourceVersion}), "ADDED b", "DELETED a")
		saw(t, f.watch(all), "ADDED b")
	})
}

func TestLeavingASelectorIsADeleteWithTheOldLabelsAndTheNewVersion(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		w := f.watch(metav1.ListOptions{LabelSelector: "k=a"})
		f.add("a")
		must(f.maps.Update(t.Context(), configMap("a", labelled), update))
		saw(t, w, "ADDED a")
		left := must(f.maps.Update(t.Context(), configMap("a"), update))
		event := <-w.ResultChan()
		got := event.Object.(*corev1.ConfigMap)
		equal(t, "event", []string{string(event.Type), got.Labels["k"], got.ResourceVersion}, []string{"DELETED", "a", left.ResourceVersion})
	})
}

func TestAStreamingListEndsWithABookmarkUnlessItIsRefused(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		a := f.add("a")
		defer f.HoldWatches()()
		w := f.watch(streamingList)
		equal(t, "first", (<-w.ResultChan()).Object.(*corev1.ConfigMap), a)
		end := (<-w.ResultChan()).Object.(*corev1.ConfigMap)
		equal(t, "end", []string{end.Annotations[metav1.InitialEventsAnnotationKey], end.ResourceVersion}, []string{"true", a.ResourceVersion})
	})
	serve(t, apiserver.Options{NoStreamingLists: true}, func(t *testing.T, f *fixture) {
		refused(t, 422, errOf(f.maps.Watch(t.Context(), streamingList)))
	})
}

func TestAQuietWatchGetsBookmarksUntilItTimesOut(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		w := f.watch(metav1.ListOptions{LabelSelector: "k=a", AllowWatchBookmarks: true, TimeoutSeconds: new(int64(90))})
		unseen := f.add("a")
		time.Sleep(time.Minute)
		saw(t, w, "BOOKMARK "+unseen.ResourceVersion)
		time.Sleep(30 * time.Second)
		saw(t, w, "end")
	})
}

func TestHeldEventsWaitForEveryHoldOnTheirResource(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		w := f.watch(all)
		defer f.HoldWatches("secrets")()
		first, second := f.HoldWatches("configmaps"), f.HoldWatches()
		f.add("a")
		first()
		first()
		saw(t, w)
		second()
		saw(t, w, "ADDED a")
	})
}

func TestACutWatchCanResumeAndAnExpiredOneCannot(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		from := metav1.ListOptions{ResourceVersion: f.add("a").ResourceVersion}
		w := f.watch(from)
		release := f.HoldWatches()
		f.add("b")
		f.CutWatches()
		saw(t, w, "end")
		release()

		w = f.watch(from)
		saw(t, w, "ADDED b")
		f.ExpireWatches("configmaps")
		saw(t, w, "ERROR 410", "end")
		saw(t, f.watch(from), "ERROR 410", "end")
		saw(t, f.watch(metav1.ListOptions{ResourceVersion: must(f.maps.List(t.Context(), all)).ResourceVersion}))
	})
}

func TestHistoryIsBoundedButAnOpenWatchLosesNothing(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		const burst = 2001
		from := metav1.ListOptions{ResourceVersion: f.add("a").ResourceVersion}
		unread := f.watch(from)
		for i := range burst {
			f.add(strconv.Itoa(i))
		}
		equal(t, "events", len(drain(unread)), burst)
		saw(t, f.watch(from), "ERROR 410", "end")
	})
}

func TestAWatchIsWorkUntilItsReaderBlocksOrClosesIt(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		busy := func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return errOf(f.Wait(ctx)) != nil
		}
		body := must(f.typed.CoreV1().RESTClient().Get().Resource("configmaps").Param("watch", "true").Stream(t.Context()))
		equal(t, "busy when opened", busy(), true)
		go func() { must(body.Read(make([]byte, 1))) }()
		equal(t, "busy while its reader waits", busy(), false)

		release := f.HoldWatches()
		f.add("a")
		equal(t, "busy with a held event", busy(), false)
		release()
		equal(t, "busy with an unread event", busy(), true)

		synctest.Wait()
		f.CutWatches()
		must(io.ReadAll(body))
		equal(t, "busy at its end", busy(), true)
		check(body.Close())
		equal(t, "busy when closed", busy(), false)
	})
}
