// Package fencename names the Leases of Argo CD's fence.
package fencename

import (
	"net/url"
	"strings"

	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/sharding"
)

// Strays is the Lease for the apps whose destination is no known cluster.
const Strays = fence.Prefix + "unknown"

// Of returns the name of a server's Lease, which is the same for all its spellings:
// the host, for people, and a hash. A URL that may have credentials gets only the hash.
func Of(server string) string {
	canonical := sharding.CanonicalServer(server)
	name := fence.Prefix
	if parsed, err := url.Parse(canonical); err == nil && !strings.Contains(canonical, "@") {
		words := strings.FieldsFunc(parsed.Hostname(), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
		if host := strings.Join(words, "-"); host != "" {
			name += strings.TrimSuffix(host[:min(len(host), 40)], "-") + "."
		}
	}
	return name + sharding.ServerKey(server)
}
