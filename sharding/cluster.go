package sharding

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Cluster is one registration of a Kubernetes API server: in Argo CD, one cluster Secret.
type Cluster struct {
	// ID tells registrations apart. In Argo CD it is the Secret's UID, and
	// empty for the implicit in-cluster entry.
	ID string
	// Name appears in warnings. Under [Balanced], apps may be aimed at it.
	Name string
	// Server is the URL of the API server.
	Server string
	// Shard, if set, pins the cluster. A pin that names no shard is reported and ignored.
	Shard *int64
	// SkipReconcile means that no replica manages the clusters with exactly
	// this Server. They still have a shard. Under the algorithms that
	// Argo CD has they also count as load, as they do there.
	SkipReconcile bool
	// Weight, if not empty, is the number of apps that [Balanced] takes the server to have, as text.
	// Split is "true" to have the server's apps divided among all shards: see [Assignment.Split].
	// Of duplicates, the valid value with the lowest ID counts. A malformed one is reported and ignored.
	Weight, Split string
}

// App is a workload aimed at a cluster. Only [ConsistentHashing] and [Balanced] look at apps.
type App struct {
	Namespace string
	Name      string
	// Server is the destination. As in Argo CD, the app counts toward a cluster's
	// load under ConsistentHashing only if this is spelled exactly like the cluster's Server.
	Server string
	// ClusterName is the destination of an app that has no Server.
	ClusterName string
	// HydratesTo is the branch that the app's manifests are written to, if any. Apps with one branch are in one part.
	HydratesTo string
}

// ParsePin reads a pin as it is written in a Secret, ignoring surrounding
// whitespace. Blank text is no pin. The range is checked by [Assign].
func ParsePin(text string) (*int64, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, nil
	}
	pin, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return nil, fmt.Errorf("pin %.24q is no shard number (%w): write a whole number, such as 1", text, errors.Unwrap(err))
	}
	return &pin, nil
}

// validPin returns the cluster's pin if it names one of the shards.
func (c *Cluster) validPin(replicas int) (int, bool) {
	if c.Shard == nil || *c.Shard < 0 || *c.Shard >= int64(replicas) {
		return 0, false
	}
	return int(*c.Shard), true
}

// label names the cluster in a warning.
func (c *Cluster) label() string {
	name := c.Name
	if name == "" {
		name = c.ID
	}
	if name == "" {
		name = c.Server
	}
	// Argo CD names a cluster after its server by default.
	return strconv.Quote(RedactServer(name))
}
