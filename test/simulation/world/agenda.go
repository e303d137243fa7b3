package world

import "time"

type action struct {
	at    time.Duration
	order uint64
	do    func()
}

func (a *action) before(b *action) bool { return a.at < b.at || a.at == b.at && a.order < b.order }

// agenda has the actions to come. Those that fall due together keep their order.
// container/heap would allocate for each, and a schedule is little else.
type agenda struct {
	heap  []action
	added uint64
}

func (a *agenda) add(at time.Duration, do func()) {
	a.added++
	a.heap = append(a.heap, action{at, a.added, do})
	for i := len(a.heap) - 1; a.heap[i].before(&a.heap[(i-1)/2]); i = (i - 1) / 2 {
		a.heap[i], a.heap[(i-1)/2] = a.heap[(i-1)/2], a.heap[i]
	}
}

// take removes the earliest action.
func (a *agenda) take() action {
	first, last := a.heap[0], len(a.heap)-1
	a.heap[0] = a.heap[last]
	a.heap = a.heap[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && a.heap[child+1].before(&a.heap[child]) {
			child++
		}
		if !a.heap[child].before(&a.heap[i]) {
			break
		}
		a.heap[i], a.heap[child] = a.heap[child], a.heap[i]
	}
	return first
}
