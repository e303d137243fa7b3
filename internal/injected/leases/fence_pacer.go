package leases

// A fence has thousands of Leases where Lease mode has dozens, so it paces them together.

// window is how many requests for units may be outstanding.
const window = 16

// request lets a function send one, if there is room.
func (f *Fence) request(send func()) {
	if before := len(f.out.Requests); f.room > 0 && f.view.listed {
		send()
		f.room -= len(f.out.Requests) - before
	}
}

// noteAnswer puts the requests that fail in one queue, which moves slowly until a second try succeeds.
func (f *Fence) noteAnswer(sent attempt, a Answered) {
	if a.Outcome == OK && sent.Write && sent.retry {
		f.retryAt = 0
		for _, u := range f.units {
			u.notBefore = 0
		}
	}
	if IsSlot(a.Name) {
		return
	}
	f.room++
	switch u := f.unit(a.Name); {
	case a.Outcome == Failed && sent.Delete:
		u.deleteAt = f.now + longLeases*f.config.LeaseDuration
	case a.Outcome == Failed:
		f.retryAt = max(f.retryAt, f.now) + f.config.moment()
		u.notBefore = max(u.notBefore, f.retryAt)
	case a.Outcome == OK && sent.claims():
		f.claimWritten(sent, a.Lease)
	}
}

// noteList slows down lists that stay forbidden, as they do for good in many installs. The first
// few come quickly, since an API server that is starting forbids everything. The rest come often
// enough that, once Leases are granted, every process has joined before it can be found missing.
func (f *Fence) noteList(l Listed) {
	const quickTries = 6
	if !l.Failed {
		f.listedAt = min(f.listedAt, f.now)
	}
	if f.barred = !f.view.listed && (f.barred || l.Forbidden); f.barred && l.Forbidden && f.lists.failures > quickTries {
		f.lists.notBefore = f.now + f.config.LeaseDuration/2
	}
}
