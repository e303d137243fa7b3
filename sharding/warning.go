package sharding

import (
	"fmt"
	"slices"
	"strings"
)

// WarningKind says what a [Warning] is about.
type WarningKind string

const (
	// DuplicateServer means that several clusters share a canonical server, and so a shard.
	DuplicateServer WarningKind = "duplicate-server"
	// IgnoredPin means that a pin names no shard.
	IgnoredPin WarningKind = "ignored-pin"
	// ConflictingPin means that a valid pin lost to the pin of a duplicate with a lower ID.
	ConflictingPin WarningKind = "conflicting-pin"
	// ConflictingSkip means that only some of the clusters with one Server have SkipReconcile.
	ConflictingSkip WarningKind = "conflicting-skip"
	// IgnoredAnnotation means that a Weight or a Split is malformed, or that a pin keeps a cluster from being split.
	IgnoredAnnotation WarningKind = "ignored-annotation"
)

// Warning is something about the clusters that their operator should know.
type Warning struct {
	Kind WarningKind
	// Server is the canonical server concerned, after [RedactServer].
	Server string
	// Message names the clusters, what was done and the fix, on one line.
	Message string
}

// warnings must be called once the group has its shard.
func (g *group) warnings(replicas int) []Warning {
	var warnings []Warning
	warn := func(kind WarningKind, message string) {
		warnings = append(warnings, Warning{kind, RedactServer(g.server), message})
	}

	if len(g.members) > 1 {
		labels := make([]string, len(g.members))
		for i, member := range g.members {
			labels[i] = member.label()
		}
		warn(DuplicateServer, fmt.Sprintf("clusters %s are duplicates of the server %q, so they share shard %d",
			strings.Join(labels, ", "), RedactServer(g.server), g.shard))

		for _, server := range g.partlySkipped() {
			warn(ConflictingSkip, fmt.Sprintf("only some clusters with the server %q skip reconciliation, so none of them is managed: skip all of them or none",
				RedactServer(server)))
		}
	}

	if splitter := g.splitter(); splitter != nil && g.pinned {
		warn(IgnoredAnnotation, fmt.Sprintf("cluster %s is not split, because its server is pinned to shard %d: remove the pin, or the annotation %s",
			splitter.label(), g.pin, SplitAnnotation))
	}

	var winner *Cluster
	for _, member := range g.members {
		for _, fault := range member.annotationFaults() {
			warn(IgnoredAnnotation, fault)
		}
		pin, valid := member.validPin(replicas)
		switch {
		case member.Shard == nil:
		case !valid:
			warn(IgnoredPin, fmt.Sprintf("cluster %s is pinned to shard %d, which does not exist, so the pin is ignored: use a shard from 0 to %d, or remove the pin",
				member.label(), *member.Shard, replicas-1))
		case winner == nil:
			winner = member
		case pin != g.pin:
			warn(ConflictingPin, fmt.Sprintf("cluster %s is pinned to shard %d, in conflict with its duplicate %s, whose pin to shard %d wins: make the pins equal, or remove one",
				member.label(), pin, winner.label(), g.pin))
		}
	}
	return warnings
}

// partlySkipped lists the spellings whose clusters disagree on SkipReconcile.
func (g *group) partlySkipped() []string {
	skipped := make(map[string]bool)
	for _, member := range g.members {
		if member.SkipReconcile {
			skipped[member.Server] = true
		}
	}
	var servers []string
	for _, member := range g.members {
		if skipped[member.Server] && !member.SkipReconcile {
			servers = append(servers, member.Server)
		}
	}
	slices.Sort(servers)
	return slices.Compact(servers)
}
