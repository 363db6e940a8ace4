package launch

import (
	"slices"

	"github.com/reconq/reconq/informer"
)

// Settings are what the flags ask of reconq.Run. The zero value asks for nothing.
type Settings struct {
	Listen         string // where to serve the monitor, if anywhere
	LeaderElect    bool
	LeaseName      string // empty for the program's name
	LeaseNamespace string
	Namespaces     []string
}

// A Receiver is embedded in reconq.App, and lets Apply give it Settings without adding to its API.
type Receiver struct{ take func(Settings) }

// NewReceiver returns a Receiver that passes Settings to take.
func NewReceiver(take func(Settings)) Receiver { return Receiver{take} }

func (r Receiver) receive(s Settings) { r.take(s) }

// Apply returns the last two arguments of reconq.Run, changed so that it follows s.
func Apply[App interface{ receive(Settings) }](s Settings, setup func(App) error, opts []informer.ClientOption) (func(App) error, []informer.ClientOption) {
	if len(s.Namespaces) > 0 {
		opts = append(slices.Clip(opts), informer.WithNamespaces(s.Namespaces...))
	}
	if setup == nil {
		return nil, opts // Run says what is wrong.
	}
	return func(app App) error {
		app.receive(s)
		return setup(app)
	}, opts
}
