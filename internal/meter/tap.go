package meter

// A Tap is embedded in a queue, and makes it Tapped without adding to its API.
type Tap struct{ measure func() Reading }

// NewTap returns a Tap whose readings come from measure.
func NewTap(measure func() Reading) Tap { return Tap{measure} }

func (t Tap) read() Reading { return t.measure() }

// Tapped is whatever embeds a Tap.
type Tapped interface{ read() Reading }

// Read returns a queue's measurements. The first call turns them on.
func Read(q Tapped) Reading { return q.read() }
