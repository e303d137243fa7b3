package output

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// Page collects lines and tables for people. All its text passes through [Safe].
type Page struct {
	text bytes.Buffer
}

// Linef adds one line.
func (p *Page) Linef(format string, args ...any) {
	p.text.WriteString(Safe(fmt.Sprintf(format, args...)) + "\n")
}

// Gap separates two parts with an empty line. It does nothing at the top of the page or after another gap.
func (p *Page) Gap() {
	if p.text.Len() > 0 && !bytes.HasSuffix(p.text.Bytes(), []byte("\n\n")) {
		p.text.WriteByte('\n')
	}
}

// Table adds aligned columns, as kubectl prints them. An empty or missing cell is shown as "-".
func (p *Page) Table(header []string, rows [][]string) {
	columns := tabwriter.NewWriter(&p.text, 0, 0, 3, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := slices.Repeat([]string{"-"}, len(header))
		for i, cell := range row {
			cells[i] = cmp.Or(Safe(cell), "-")
		}
		// Writes to a bytes.Buffer do not fail.
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush()
}
