package ordinal

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

// Where the record is kept on its Lease, and how that Lease is found.
const (
	RecordAnnotation = "everyshard/record"
	// These three annotations hold the fields of the [FleetID].
	StatefulSetAnnotation = "everyshard/statefulset"
	ComponentAnnotation   = "everyshard/component"
	GroupAnnotation       = "everyshard/group"
)

// FleetID names the processes, one per pod, that share a record.
type FleetID struct {
	StatefulSet string
	Component   string
	Group       string
}

var (
	dnsLabel     = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	notLabelText = regexp.MustCompile(`[^a-z0-9]+`)
)

// LeaseName returns the name of the fleet's Lease:
// everyshard.STATEFULSET.COMPONENT, then .GROUP if there is one. A part that is
// no DNS label is cleaned and given a hash, so that different fleets never meet.
func (f FleetID) LeaseName() string {
	name := "everyshard." + asLabel(f.StatefulSet) + "." + asLabel(f.Component)
	if f.Group != "" {
		name += "." + asLabel(f.Group)
	}
	return name
}

func asLabel(part string) string {
	if dnsLabel.MatchString(part) {
		return part
	}
	readable := notLabelText.ReplaceAllString(strings.ToLower(part), "-")
	sum := sha256.Sum256([]byte(part))
	return strings.TrimLeft(readable[:min(len(readable), 50)]+"-", "-") + hex.EncodeToString(sum[:5])
}
