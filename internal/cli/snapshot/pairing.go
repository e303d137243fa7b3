package snapshot

import "slices"

// Pair returns a controller for each container, with the record that suits it best, and the live records that are left.
// A record names its component and a pod template does not, so among containers of one group the best evidence wins.
func Pair(containers []*Container, records []*Record) (controllers []*Controller, spare []*Record) {
	for _, c := range containers {
		controllers = append(controllers, &Controller{Container: c})
	}
	// A record that a renamed component left behind must not hide the one in use.
	spare = slices.SortedStableFunc(slices.Values(records), func(a, b *Record) int { return b.liveEntries() - a.liveEntries() })
	live := func(r *Record) bool { return r.liveEntries() > 0 }
	for _, evidence := range []func(*Controller, *Record) bool{
		func(c *Controller, r *Record) bool { return c.fits(r) && live(r) && r.ID.Component == c.Name },
		func(c *Controller, r *Record) bool {
			buckets, _ := c.ConfiguredBuckets()
			return c.fits(r) && live(r) && r.Names == c.Names(c.Template, buckets)
		},
		func(c *Controller, r *Record) bool { return c.fits(r) && live(r) },
		func(c *Controller, r *Record) bool { return c.mayUse(r, len(containers) == 1) && live(r) },
		(*Controller).fits,
	} {
		for _, c := range controllers {
			if i := slices.IndexFunc(spare, func(r *Record) bool { return c.Record == nil && evidence(c, r) }); i >= 0 {
				c.Record = spare[i]
				spare = slices.Delete(spare, i, i+1)
			}
		}
	}
	return controllers, slices.DeleteFunc(spare, func(r *Record) bool { return !live(r) })
}

// Settle completes the result of Pair. Each spare record becomes a rival of a controller that it shares no pod with,
// or else a further controller of a container that it fits. isStalled is asked only about the records that matter.
func Settle(paired []*Controller, spare []*Record, isStalled func(*Controller) bool) []*Controller {
	for _, c := range paired {
		c.Stalled = isStalled(c)
	}
	controllers := slices.Clone(paired)
	for _, r := range spare {
		with := func(c *Controller) *Controller { return &Controller{Container: c.Container, Record: r} }
		if i := slices.IndexFunc(paired, func(c *Controller) bool {
			return c.mayUse(r, len(paired) == 1) && c.isApartFrom(with(c)) && !isStalled(with(c))
		}); i >= 0 {
			paired[i].Rivals = append(paired[i].Rivals, with(paired[i]))
		} else if i := slices.IndexFunc(paired, func(c *Controller) bool { return c.fits(r) }); i >= 0 {
			further := with(paired[i])
			further.Stalled = isStalled(further)
			controllers = append(controllers, further)
		}
	}
	return controllers
}

func (r *Record) liveEntries() (live int) {
	for i := range r.Members {
		if r.Members[i].Live() {
			live++
		}
	}
	return live
}

// fits reports whether a pod of the present template would use a record of that namespace and group.
func (c *Controller) fits(r *Record) bool {
	return r.Lease.Namespace == c.Namespace && r.ID.Group == c.Template.Options.Group
}

// mayUse is like fits, and allows for pods of an earlier template. The only controller of
// a pod may use any record, since its group can come from a ConfigMap that has changed.
func (c *Controller) mayUse(r *Record, only bool) bool {
	return c.fits(r) || r.Lease.Namespace == c.Namespace &&
		(only || slices.ContainsFunc(c.Pods, func(pod KnativePod) bool { return pod.Options.Group == r.ID.Group }))
}

// isApartFrom reports whether both records have running pods, and none in common.
func (c *Controller) isApartFrom(other *Controller) bool {
	ours, theirs := c.MemberPods(), other.MemberPods()
	return len(ours) > 0 && len(theirs) > 0 && !slices.ContainsFunc(ours, func(pod string) bool { return slices.Contains(theirs, pod) })
}
