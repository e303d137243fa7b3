package change

import "slices"

// An operation is written as the character that starts its line in a diff.
type operation byte

const (
	keep   operation = ' '
	remove operation = '-'
	insert operation = '+'
)

type edit struct {
	op   operation
	line string
}

// editScript returns a shortest way from the lines a to the lines b, by
// Myers's algorithm. Its memory grows with the square of the number of edits,
// except where one side is empty.
func editScript(a, b []string) []edit {
	var script []edit
	if len(a) == 0 || len(b) == 0 {
		for _, line := range a {
			script = append(script, edit{remove, line})
		}
		for _, line := range b {
			script = append(script, edit{insert, line})
		}
		return script
	}

	reach := furthestReach(a, b)
	x, y := len(a), len(b)
	for d := len(reach) - 1; d >= 0; d-- {
		removals := (x - y + d) / 2
		start, op := lastEdit(reach, d, removals)
		for ; x > start; x, y = x-1, y-1 {
			script = append(script, edit{keep, a[x-1]})
		}
		switch op {
		case remove:
			x--
			script = append(script, edit{remove, a[x]})
		case insert:
			y--
			script = append(script, edit{insert, b[y]})
		}
	}
	slices.Reverse(script)
	return script
}

// furthestReach returns a table whose entry [d][r] is the most lines of a that
// d edits, r of them removals, can get through. Its last row reaches the end of both.
func furthestReach(a, b []string) [][]int {
	var reach [][]int
	for d := 0; ; d++ {
		reach = append(reach, make([]int, d+1))
		for removals := 0; removals <= d; removals++ {
			x, _ := lastEdit(reach, d, removals)
			y := x - removals + (d - removals)
			for x < len(a) && y < len(b) && a[x] == b[y] {
				x, y = x+1, y+1
			}
			reach[d][removals] = x
			if x == len(a) && y == len(b) {
				return reach
			}
		}
	}
}

// lastEdit picks the better last edit for an entry of the table, and returns the position in a after it.
func lastEdit(reach [][]int, d, removals int) (int, operation) {
	switch {
	case d == 0:
		return 0, keep
	case removals == 0 || removals < d && reach[d-1][removals-1] < reach[d-1][removals]:
		return reach[d-1][removals], insert
	default:
		return reach[d-1][removals-1] + 1, remove
	}
}
