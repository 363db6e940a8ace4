package meter

// A Tap is embedded in a queue or a client, and lets Read measure it without adding to its API.
type Tap[T any] struct{ measure func() T }

// NewTap returns a Tap whose readings come from measure.
func NewTap[T any](measure func() T) Tap[T] { return Tap[T]{measure} }

func (t Tap[T]) read() T { return t.measure() }

// Tapped is a queue, which embeds a Tap.
type Tapped interface{ read() Reading }

// Read returns the measurements of whatever embeds a Tap. For a queue, the first call turns them on.
func Read[T any](tapped interface{ read() T }) T { return tapped.read() }
