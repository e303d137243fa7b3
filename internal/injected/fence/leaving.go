package fence

import "slices"

// leaving has the units of a stopping process. Each release brings two steps, so a
// step that looked at every unit would make a shutdown's cost grow with their square.
type leaving struct {
	begun bool
	// current has the units that are draining or being released, and queued those that wait for room in the window.
	current, queued []*unit
}

// unitsToVisit returns the units that this step must look at.
func (m *Machine) unitsToVisit() []*unit {
	if !m.Stopping {
		return m.units
	}
	l := &m.leaving
	if !l.begun {
		l.begun, l.current = true, slices.Clone(m.units)
	}
	l.current = slices.DeleteFunc(l.current, func(u *unit) bool {
		if u.working() || u.Outstanding {
			return false
		}
		if m.Holds(u.Entry) || m.Inherits(u.Entry) && m.Now < u.OrphanAt {
			l.queued = append(l.queued, u)
		}
		return true
	})
	next := min(m.room, len(l.queued))
	l.current, l.queued = append(l.current, l.queued[:next]...), l.queued[next:]
	return l.current
}

func (m *Machine) released() bool { return len(m.leaving.current)+len(m.leaving.queued) == 0 }
