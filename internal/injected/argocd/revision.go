package argocd

import (
	"slices"
	"time"
)

// Status is what an app's status says of its last operation, and of its last comparison with git.
type Status struct {
	// Synced has the revision of each source that the operation deployed, and SyncedAt is when it finished.
	Synced   []string
	SyncedAt time.Time
	// Compared has the revisions that the status goes by, and ComparedAt is when git was last asked for them.
	Compared   []string
	ComparedAt time.Time
}

// Outdated reports whether the status may name older revisions than those deployed. Argo CD asks
// git again after each operation, but it keeps that request in memory, so a restart or a move loses it. To
// compare the app with the revisions in its status would then have auto-sync deploy those again.
func (s Status) Outdated() bool {
	// The times are in whole seconds, so equal ones can be in either order.
	return !s.SyncedAt.Before(s.ComparedAt) && !slices.Equal(s.Synced, s.Compared)
}
