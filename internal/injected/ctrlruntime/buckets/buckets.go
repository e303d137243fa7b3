// Package buckets divides an operator's keys among buckets, and names the buckets' Leases.
package buckets

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/leasename"
)

// Max is the most buckets that an operator can have.
const Max = 200

// By says what keeps keys together.
type By string

// The ways to divide keys.
const (
	// ByNamespace puts a cluster-scoped object with the namespace of its name.
	ByNamespace By = "namespace"
	ByKey       By = "key"
)

// Division is a way to divide keys. Every sharded controller of an operator has the same.
type Division struct {
	By    By
	Count int
}

// Of returns the number of a key's bucket.
func (d Division) Of(key types.NamespacedName) int {
	text := cmp.Or(key.Namespace, key.Name)
	if d.By == ByKey {
		text = key.String()
	}
	sum := sha256.Sum256([]byte(text))
	return int(binary.BigEndian.Uint64(sum[:]) % uint64(d.Count))
}

// DigestLength is that of a [Set]'s Digest, in hexadecimal digits.
const DigestLength = 8

// Set is the buckets of the pods that have the same settings. Pods with other settings have other Leases, and so need not wait for these.
type Set struct {
	// Leader is the name of the leader's Lease.
	Leader, Digest string
	Division
}

// Group returns the buckets' Leases, such as LEADER.everyshard-namespace-DIGEST.03-of-16.
func (s Set) Group() claims.Group {
	g := claims.Group{GroupID: claims.GroupID{Family: fmt.Sprintf("%s.everyshard-%s-%s.", s.Leader, s.By, s.Digest), Size: s.Count}}
	for i := range s.Count {
		g.Units = append(g.Units, leasename.Of(g.GroupID, i))
	}
	return g
}

var family = regexp.MustCompile(`^(.+)\.everyshard-(namespace|key)-([0-9a-f]{8})\.$`)

// ParseSet is the inverse of [Set.Group].
func ParseSet(id claims.GroupID) (_ Set, valid bool) {
	parts := family.FindStringSubmatch(id.Family)
	if parts == nil {
		return Set{}, false
	}
	return Set{parts[1], parts[3], Division{By(parts[2]), id.Size}}, true
}
