package reconq

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/launch"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue/lease"
	"github.com/reconq/reconq/queue/monitor"
)

// An App is what [Main] and [Run] give to a setup function, which makes informers and
// queues on its Client and says what is to run. Nothing runs until setup has returned.
// Client, Events, Metrics and RunOn may be used from any goroutine, and later; the rest is for
// setup alone.
type App struct {
	// Client is the connection to the cluster. It is run for you.
	Client *informer.Client

	// Events records Events in the program's name, for which it needs the rights to create and
	// patch events.events.k8s.io. Each different note is an Event of its own, and a repeat raises
	// its count. An empty action becomes the reason, and a note is clipped to 1,024 bytes. An Event
	// about a cluster-scoped object goes to the namespace default.
	//
	// Eventf never blocks. Events are sent at up to 50 a second, after a burst of 100, and are
	// retried for two minutes of an outage, but not after a refusal or a 500, which are logged. Of more than
	// 10,000 that wait, the oldest are dropped. At the stop they get 2 seconds. A shadow sends none.
	Events events.EventRecorder

	// Metrics takes the program's own series, which -listen serves beside reconq's, the Go
	// runtime's and the process's.
	Metrics prometheus.Registerer

	// Lease is what -leader-elect stands for, and setup may change it. The name defaults to
	// -leader-elect-id, or the program's. A program that must work on every replica empties the name, and
	// -leader-elect is then refused.
	Lease lease.Config

	// Ready, if setup sets it, replaces the test behind /readyz, which is that the caches have
	// synced and that the replica could lead. It is called concurrently, and must not block.
	Ready func() error

	// AllowPage, if setup sets it, says who may see the page and the profiles, as in [monitor.Config].
	// By default that is whoever comes through kubectl port-forward.
	AllowPage func(*http.Request) bool

	receiver
	settings launch.Settings
	program  *program
	config   *rest.Config
	registry *prometheus.Registry // behind Metrics

	added, everywhere, served []informer.Runner
	setUp                     bool
}

// receiver lets Main and the examples' demos give an App the flags' settings.
type receiver = launch.Receiver

func (a *App) takeSettings(s launch.Settings) {
	a.settings = s
	a.Lease.Namespace, a.Lease.Name, a.Lease.Scope = s.LeaseNamespace, cmp.Or(s.LeaseName, a.Lease.Name), "all namespaces"
	if len(s.Namespaces) > 0 {
		a.Lease.Scope = "namespaces " + strings.Join(sets.List(sets.New(s.Namespaces...)), ",")
	}
}

// ErrDone is what a runner returns to end the program successfully. The other runners are
// stopped as they are by a signal.
var ErrDone = errors.New("done")

// Add has the runners run once the caches have synced. Under -leader-elect they run only on
// the leader, once in each term. Queues among them appear on the monitor, so their names
// must differ. A runner's error ends the program, and its nil ends nothing.
//
// Add panics if a runner is nil, or if setup has returned.
func (a *App) Add(runners ...informer.Runner) {
	a.check("Add", runners)
	a.added = append(a.added, runners...)
}

// AddEverywhere has the runners run on every replica, leader or not, once the caches have synced.
// It suits a controller that serves configuration from each replica's memory. In all else it is like
// [App.Add].
func (a *App) AddEverywhere(runners ...informer.Runner) {
	a.check("AddEverywhere", runners)
	a.everywhere = append(a.everywhere, runners...)
}

// Serve has the runners run on every replica, from before the caches start until after they
// have stopped, as a webhook's server must. A shadow run does not run them. In all else it is
// like [App.Add].
func (a *App) Serve(runners ...informer.Runner) {
	a.check("Serve", runners)
	a.served = append(a.served, runners...)
}

func (a *App) check(method string, runners []informer.Runner) {
	if a.setUp {
		panic(fmt.Sprintf("reconq: App.%s was called after setup had returned", method))
	}
	if i := slices.Index(runners, nil); i >= 0 {
		panic(fmt.Sprintf("reconq: App.%s: runner %d is nil", method, i))
	}
}

// queues returns those of the App's runners that are queues.
func (a *App) queues() (queues []monitor.Queue) {
	for _, r := range slices.Concat(a.added, a.everywhere, a.served) {
		if q, ok := r.(monitor.Queue); ok {
			queues = append(queues, q)
		}
	}
	return queues
}

// onlyDone reports whether err is or wraps ErrDone, with no failure joined to it.
func onlyDone(err error) bool {
	failed := func(branch error) bool { return !onlyDone(branch) }
	return errors.Is(err, ErrDone) && !slices.ContainsFunc(run.Branches(err), failed)
}
