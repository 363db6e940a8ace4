package informer_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
)

var peerSeeds = flag.Int("peer-seeds", 100, "how many misbehaving servers the comparison with client-go plays")

// TestWeRecoverFromWhateverClientGoDoes runs our informer and client-go's through the same
// episodes of misbehaviour. Ours must end up equal to the server, even where client-go's does not.
func TestWeRecoverFromWhateverClientGoDoes(t *testing.T) {
	t.Parallel()
	peerRecovered := 0
	for seed := range *peerSeeds {
		synctest.Test(t, func(t *testing.T) {
			s := &unrulyServer{world: newWorld(t, []string{"streamed", "listed"}[seed%2]), Rand: rand.New(rand.NewPCG(uint64(seed), 1)), objects: map[string]string{}}
			s.config.ContentType = "application/json" // Events can then be told apart, and made up.
			s.setIntercept(s.serve)
			s.change()
			s.reconnect(informer.WithStartTimeout(0))
			ours := watch(s.world, filter{})
			replayed := replay(ours)
			s.nextEpisode()
			s.launch()
			peer, stopPeer := s.runPeer()
			defer stopPeer()

			for range 1 + s.IntN(5) {
				for range 1 + s.IntN(4) {
					s.change()
					time.Sleep(time.Duration(s.IntN(1<<s.IntN(17))) * time.Millisecond)
				}
				s.nextEpisode()
			}
			s.fault.Store(nil)
			s.change()
			time.Sleep(15 * time.Minute)
			s.change()
			time.Sleep(time.Second)

			want := showSorted(s.objects)
			if peer() == want {
				peerRecovered++
			}
			s.equal([]any{showAll(ours.List("", nil)), replayed(), ours.Err()}, []any{want, want, nil})
			if t.Failed() {
				t.Fatalf("seed %d, at the end of which client-go has %q:\n%s\n%s", seed, peer(), strings.Join(s.episodes, "\n"), s.log.text())
			}
		})
	}
	t.Logf("client-go recovered from %d of %d", peerRecovered, *peerSeeds)
	if peerRecovered < *peerSeeds*3/4 {
		t.Error("client-go seldom recovers, so the script proves little")
	}
}

// An unrulyServer is a test cluster that misbehaves in one way at a time.
type unrulyServer struct {
	*world
	*rand.Rand
	objects  map[string]string // the truth: each name's value
	version  int               // of the last object that was stored
	episodes []string

	fault  atomic.Pointer[interceptor] // of the present episode
	damage atomic.Pointer[damage]      // outlasts its episode
}

// A damage is history from which no watch can start, although the server never calls it expired.
type damage struct {
	upTo  int
	reply roundTripper
}

func (s *unrulyServer) change() {
	name := fmt.Sprint("m", s.IntN(6))
	if _, exists := s.objects[name]; exists && s.IntN(3) == 0 {
		s.remove(name)
		delete(s.objects, name)
		return
	}
	s.objects[name] = fmt.Sprint(s.version)
	s.version = must(strconv.Atoi(s.put(name, s.objects[name]).ResourceVersion))
}

func (s *unrulyServer) serve(req *http.Request, send sender) (*http.Response, error) {
	from, _ := strconv.Atoi(req.URL.Query().Get("resourceVersion"))
	if d := s.damage.Load(); d != nil && isWatch(req) && from > 0 && from <= d.upTo {
		return d.reply(req)
	}
	if fault := s.fault.Load(); fault != nil && !isDiscovery(req) {
		return (*fault)(req, send)
	}
	return send()
}

func (s *unrulyServer) nextEpisode() {
	name, fault := s.chooseFault()
	s.episodes = append(s.episodes, time.Now().Format("15:04:05.000 ")+name)
	s.fault.Store(&fault)
	if s.IntN(4) == 0 {
		s.ExpireWatches()
	} else {
		s.CutWatches()
	}
}

func (s *unrulyServer) chooseFault() (string, interceptor) {
	switch s.IntN(8) {
	case 0:
		name, reply := s.chooseRefusal()
		return "watches get " + name, only(isWatch, func(req *http.Request, _ sender) (*http.Response, error) { return reply(req) })
	case 1:
		name, reply := s.chooseRefusal()
		return "all requests get " + name, func(req *http.Request, _ sender) (*http.Response, error) { return reply(req) }
	case 2:
		name, reply := s.chooseRefusal()
		s.damage.Store(&damage{upTo: s.version, reply: reply})
		s.change()
		s.put("other/a", "") // A list must be able to bring a later version.
		s.remove("other/a")
		return "watches from the versions so far always get " + name, ignoring()
	case 3:
		size := int64(s.IntN(1500))
		return fmt.Sprint("responses are cut after byte ", size), changingBody(func(body io.Reader) io.Reader { return io.LimitReader(body, size) })
	case 4:
		return "headers come with the first event", changingBody(func(body io.Reader) io.Reader {
			buffered := bufio.NewReader(body)
			_, _ = buffered.Peek(1)
			return buffered
		})
	case 5:
		parameters := [][]string{{"sendInitialEvents", "resourceVersionMatch"}, {"allowWatchBookmarks"}, {"timeoutSeconds"}, {"limit"}, {"fieldSelector"}}[s.IntN(5)]
		return fmt.Sprint("ignores ", parameters), ignoring(parameters...)
	case 6:
		return "lists come in pages", onLists(func(query map[string][]string) { query["limit"] = []string{"2"} })
	}
	old := fmt.Sprint(max(s.version-s.IntN(4), 1))
	return "lists are stuck at version " + old, onLists(func(query map[string][]string) {
		if len(query["continue"]) == 0 {
			query["resourceVersion"], query["resourceVersionMatch"] = []string{old}, []string{"Exact"}
		}
	})
}

// chooseRefusal never gives a 429 or a refused connection, after which nobody lists again.
func (s *unrulyServer) chooseRefusal() (string, roundTripper) {
	codes := []int{0, 400, 401, 403, 404, 405, 409, 410, 422, 500, 502, 503, 504}
	code := codes[s.IntN(len(codes))]
	status := fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d}`, code)
	switch n := s.IntN(8); {
	case n == 0:
		return "an empty body", jsonText("")
	case n == 1:
		return "a reset", func(*http.Request) (*http.Response, error) { return nil, syscall.ECONNRESET }
	case n < 5 && code != 0:
		return fmt.Sprint("the code ", code), func(*http.Request) (*http.Response, error) {
			return respond(code, "application/json", strings.NewReader(status))
		}
	}
	return fmt.Sprint("an error event of code ", code), jsonText(`{"type":"ERROR","object":` + status + `}`)
}

func only(match func(*http.Request) bool, fault interceptor) interceptor {
	return func(req *http.Request, send sender) (*http.Response, error) {
		if match(req) {
			return fault(req, send)
		}
		return send()
	}
}

func changingQuery(change func(query map[string][]string)) interceptor {
	return func(req *http.Request, send sender) (*http.Response, error) {
		query := req.URL.Query()
		change(query)
		req.URL.RawQuery = query.Encode()
		return send()
	}
}

func ignoring(parameters ...string) interceptor {
	return changingQuery(func(query map[string][]string) {
		for _, name := range parameters {
			delete(query, name)
		}
	})
}

func onLists(change func(query map[string][]string)) interceptor {
	return only(func(req *http.Request) bool { return !isWatch(req) }, changingQuery(change))
}

func changingBody(change func(io.Reader) io.Reader) interceptor {
	return func(_ *http.Request, send sender) (*http.Response, error) {
		resp, err := send()
		if err == nil {
			resp.Body = struct {
				io.Reader
				io.Closer
			}{change(resp.Body), resp.Body}
		}
		return resp, err
	}
}

// runPeer runs client-go's informer, through the same transport as ours.
func (s *unrulyServer) runPeer() (contents func() string, stop func()) {
	config := rest.CopyConfig(s.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			time.Sleep(time.Second) // client-go repeats a failed streamed list with no pause, so no time would pass.
			return next.RoundTrip(req)
		})
	})
	kube := kubernetes.NewForConfigOrDie(config)
	source := toolscache.NewListWatchFromClient(kube.CoreV1().RESTClient(), "configmaps", "", fields.Everything())
	peer := toolscache.NewSharedInformer(source, new(corev1.ConfigMap), 24*time.Hour) // With no resync it waits outside the bubble.
	s.ok(peer.SetWatchErrorHandler(func(*toolscache.Reflector, error) {}))            // The default sleeps by the real clock.
	ctx, cancel := context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	var running sync.WaitGroup
	running.Go(func() { peer.RunWithContext(ctx) })
	contents = func() string {
		held := map[string]string{}
		for _, obj := range peer.GetStore().List() {
			held[short(obj.(configMap))] = obj.(configMap).Data["v"]
		}
		return showSorted(held)
	}
	return contents, func() {
		cancel()
		running.Wait()
		time.Sleep(2 * time.Minute) // client-go leaves goroutines in sleeps that cannot be cancelled.
	}
}

// replay adds a handler that keeps a copy of the cache, made only from its events.
func replay(i *informer.Informer[configMap]) (contents func() string) {
	var mu sync.Mutex
	held := map[string]string{}
	i.AddEventHandler(handler.Events(func(e handler.Event[configMap]) {
		mu.Lock()
		defer mu.Unlock()
		if e.Type == handler.Deleted {
			delete(held, short(e.Old))
		} else {
			held[short(e.New)] = e.New.Data["v"]
		}
	}))
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return showSorted(held)
	}
}

func showSorted(values map[string]string) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		words = append(words, name+"="+values[name])
	}
	return strings.Join(words, " ")
}
