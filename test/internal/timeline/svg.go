package timeline

import (
	"bytes"
	"fmt"
	"html"
	"time"
)

// The geometry, in pixels.
const (
	width, left, right = 880, 78, 856
	headerHeight       = 66
	titleHeight        = 34
	rowHeight, barGap  = 20, 3
	footerHeight       = 40
	tickEvery          = 5 * time.Second
)

// podColours stay apart under colour blindness, and each takes dark text.
var podColours = []string{"#8ecdf0", "#f2c063", "#74cdb0", "#dfa9c8", "#c3c9d4"}

type canvas struct {
	bytes.Buffer
	length time.Duration
}

func (c *canvas) x(at time.Duration) float64 {
	return left + (right-left)*at.Seconds()/c.length.Seconds()
}

func (c *canvas) text(x float64, y int, attributes, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%d" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
}

func (c *canvas) bar(from, to float64, y int, fill string) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n", from, y, to-from, rowHeight-barGap, fill)
}

func (c *canvas) rule(x float64, from, to int, attributes string) {
	fmt.Fprintf(c, `<path d="M%.1f %dV%d" stroke="#1f2328" %s/>`+"\n", x, from, to, attributes)
}

// SVG draws the chart. It has its own background, so it reads on light and dark pages.
func (chart Chart) SVG() []byte {
	height := headerHeight + footerHeight
	for _, panel := range chart.Panels {
		height += titleHeight + rowHeight*len(panel.Rows)
	}
	c := &canvas{length: chart.Length}
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">
<title>%[3]s</title>
<defs><pattern id="unowned" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect width="6" height="6" fill="#fdecea"/><rect width="2" height="6" fill="#d1453b"/></pattern></defs>
<rect width="%[1]d" height="%[2]d" rx="6" fill="#fff"/>
`, width, height, html.EscapeString(chart.Title))
	c.text(16, 28, `font-size="16" font-weight="bold"`, chart.Title)
	c.legend()
	for _, mark := range chart.Marks {
		c.rule(c.x(mark.At), headerHeight-18, headerHeight+2, "")
		c.text(c.x(mark.At)+6, headerHeight-4, `font-size="13"`, mark.Label)
	}

	y := headerHeight
	for _, panel := range chart.Panels {
		y = c.panel(panel, chart.Marks, y+titleHeight)
	}
	for at := time.Duration(0); at <= chart.Length; at += tickEvery {
		c.rule(c.x(at), y, y+5, "")
		c.text(c.x(at), y+19, `text-anchor="middle"`, fmt.Sprintf("%.0f s", at.Seconds()))
	}
	c.WriteString("</svg>\n")
	return c.Bytes()
}

func (c *canvas) legend() {
	const swatch, step = 18, 66
	x := float64(right - 76 - step*len(podColours))
	entry := func(fill, label string) {
		c.bar(x, x+swatch, 15, fill)
		c.text(x+swatch+5, 28, "", label)
		x += step
	}
	for ordinal, colour := range podColours {
		entry(colour, fmt.Sprint("pod ", ordinal))
	}
	entry("url(#unowned)", "no owner")
}

// panel draws the rows from top down, with the title above, and returns where they end.
func (c *canvas) panel(panel Panel, marks []Mark, top int) int {
	c.text(left, top-9, `font-size="14" font-weight="bold"`, panel.Title)
	c.text(right, top-9, `font-size="13" text-anchor="end"`, fmt.Sprintf("owned %.1f%% of the time", 100*panel.Owned(c.length)))
	y := top
	for bucket, row := range panel.Rows {
		c.text(left-8, y+13, `text-anchor="end"`, fmt.Sprint("bucket ", bucket))
		c.bar(left, right, y, "url(#unowned)")
		for _, span := range row {
			from, to := c.x(span.From), c.x(span.To)
			c.bar(from, to, y, podColours[span.Ordinal%len(podColours)])
			if to-from > 42 {
				c.text(from+5, y+13, `font-size="11"`, fmt.Sprint("pod ", span.Ordinal))
			}
		}
		y += rowHeight
	}
	for _, mark := range marks {
		if mark.At > 0 {
			c.rule(c.x(mark.At), top, y-barGap, `stroke-dasharray="3 3"`)
		}
	}
	return y
}
