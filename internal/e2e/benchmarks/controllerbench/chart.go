package main

import (
	"bytes"
	"fmt"
	"strings"
)

// A panel is one group of bars.
type panel struct {
	title string
	*table
}

const chartStyle = `<style>
text { font: 14px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.card { fill: #fff; stroke: #d1d9e0 }
.title { font-size: 18px; font-weight: 600 }
.strong { font-weight: 600 }
.quiet { fill: #59636e; font-weight: 400 }
.peer { fill: #b7c0ca } .shared { fill: #80b6f4 } .default { fill: #0969da }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc }
  .card { fill: #0d1117; stroke: #3d444d }
  .quiet { fill: #9198a1 }
  .peer { fill: #4a535e } .shared { fill: #2f64a8 } .default { fill: #58a6ff }
}
</style>`

// chart draws the heap for each Pod as SVG, with every bar to one scale.
func chart(pods int, panels []panel) []byte {
	const width, margin, barsAt, longestBar, rowHeight = 760, 24, 236, 420, 26
	var most float64
	for _, p := range panels {
		most = max(most, p.value(heapRow, clientGo), p.value(heapRow, manager))
	}
	var body bytes.Buffer
	text := func(x, y int, class, content string) {
		fmt.Fprintf(&body, `<text x="%d" y="%d" class="%s">%s</text>`+"\n", x, y, class, content)
	}
	text(margin, 40, "title", "Heap for each cached Pod")
	text(margin, 62, "quiet", "A whole controller with "+whole(pods)+" Pods and one index. “Stripped” drops managedFields.")

	y := 74
	for _, p := range panels {
		y += 32
		text(margin, y, "strong", strings.ToUpper(p.title[:1])+p.title[1:])
		y += 2
		for _, c := range []contender{manager, clientGo, managerStripped, clientGoStripped, shared, plain} {
			y += rowHeight
			heap, fill, weight, note := p.value(heapRow, c), "peer", "", ""
			switch c {
			case shared:
				fill = "shared"
			case plain:
				fill, weight = "default", "strong"
				note = fmt.Sprintf(`<tspan dx="10" class="quiet">1/%.0f of client-go’s</tspan>`, p.value(heapRow, clientGo)/heap)
			}
			length := int(longestBar * heap / most)
			text(margin, y, weight, c.Name)
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="18" rx="3" class="%s"/>`+"\n", barsAt, y-14, length, fill)
			text(barsAt+length+8, y, weight, fmt.Sprintf("%.1f kB%s", heap/1000, note))
		}
		y += 10
	}
	height := y + 16
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Heap for each cached Pod, in reconq, client-go and controller-runtime</title>
%[3]s
<rect x="0.5" y="0.5" width="%[4]d" height="%[5]d" rx="8" class="card"/>
%[6]s</svg>
`, width, height, chartStyle, width-1, height-1, &body)
}
