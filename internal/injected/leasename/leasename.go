// Package leasename names the Leases of Lease mode in the form that unpatched pods use, such as "ctl.queue.03-of-10".
package leasename

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/everyshard/everyshard/internal/injected/claims"
)

// Of returns the name of a bucket's Lease. The group's family is all that comes before the numbers, such as "ctl.queue.".
func Of(group claims.GroupID, bucket int) string {
	return fmt.Sprintf("%s%02d-of-%02d", group.Family, bucket, group.Size)
}

var numbered = regexp.MustCompile(`^(.*?)(\d+)-of-(\d+)$`)

// Parse returns the group and the bucket that a name shows. The group is zero if the name has another form.
func Parse(name string) (group claims.GroupID, bucket int) {
	if parts := numbered.FindStringSubmatch(name); parts != nil {
		if size, err := strconv.Atoi(parts[3]); err == nil {
			bucket, _ = strconv.Atoi(parts[2]) // A number that is too large gives the largest, which is in no group.
			return claims.GroupID{Family: parts[1], Size: size}, bucket
		}
	}
	return claims.GroupID{}, 0
}

// GroupOf returns only the group.
func GroupOf(name string) claims.GroupID {
	group, _ := Parse(name)
	return group
}
