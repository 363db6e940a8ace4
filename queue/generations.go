package queue

import "time"

// generations is a set of digests that forgets each of them between one and two spans after it was
// last added. It forgets a whole generation at once, so a digest needs no time of its own.
type generations struct {
	span         time.Duration
	newer, older map[version]struct{}
	rotateAt     moment
}

func (g *generations) empty() bool { return len(g.newer)+len(g.older) == 0 }

func (g *generations) has(v version) bool {
	_, isNewer := g.newer[v]
	_, isOlder := g.older[v]
	return isNewer || isOlder
}

// rotate forgets the older generation, and returns it.
func (g *generations) rotate() (forgotten map[version]struct{}) {
	forgotten, g.older, g.newer = g.older, g.newer, nil
	return forgotten
}

// remember adds v to g.
func (q *Queue[K]) remember(g *generations, v version) {
	if g.empty() {
		g.rotateAt = q.now().add(g.span)
		q.setAlarm(g.rotateAt)
	}
	if g.newer == nil {
		g.newer = map[version]struct{}{}
	}
	g.newer[v] = struct{}{}
	delete(g.older, v)
}

// age rotates g if that is due, sets the alarm for the next rotation, and returns what g has forgotten.
func (q *Queue[K]) age(g *generations, now moment) (forgotten map[version]struct{}) {
	if now >= g.rotateAt {
		forgotten, g.rotateAt = g.rotate(), now.add(g.span)
	}
	if !g.empty() {
		q.setAlarm(g.rotateAt)
	}
	return forgotten
}
