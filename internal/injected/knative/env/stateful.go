package env

import (
	"errors"
	"strconv"
	"strings"
)

// The variables that put knative.dev/pkg in StatefulSet mode.
const (
	ControllerOrdinalVariable = "STATEFUL_CONTROLLER_ORDINAL"
	ServiceNameVariable       = "STATEFUL_SERVICE_NAME"
	ServicePortVariable       = "STATEFUL_SERVICE_PORT"
	ServiceProtocolVariable   = "STATEFUL_SERVICE_PROTOCOL"
)

// ErrNotStateful means that no STATEFUL_* variable is set: the controller runs
// in Lease mode on purpose.
var ErrNotStateful = errors.New(ControllerOrdinalVariable + " and " + ServiceNameVariable + " are not set")

// Stateful is the identity of a pod in StatefulSet mode.
type Stateful struct {
	// Pod is the pod's name, StatefulSet the part before its last dash, and
	// Ordinal the number after it.
	Pod         string
	StatefulSet string
	Ordinal     int

	// These are hash input, so they are kept as written, even when empty.
	Service  string
	Port     string
	Protocol string
}

// ParseStateful reads the variables of StatefulSet mode. It fails exactly when
// knative.dev/pkg cannot read them and drops to Lease mode: with
// [ErrNotStateful] if none is set, and otherwise with a [*VariableError].
func ParseStateful(lookup Lookup) (Stateful, error) {
	if !anySet(lookup, ControllerOrdinalVariable, ServiceNameVariable, ServicePortVariable, ServiceProtocolVariable, ReplicaCountVariable) {
		return Stateful{}, ErrNotStateful
	}

	pod, set := lookup(ControllerOrdinalVariable)
	dash := strings.LastIndexByte(pod, '-')
	ordinal, err := strconv.Atoi(pod[dash+1:])
	if dash < 0 || err != nil {
		fix := "set it to the name of a StatefulSet's pod, such as controller-0, with a fieldRef to metadata.name"
		if pod != strings.TrimSpace(pod) {
			fix = "remove the whitespace, or " + fix
		}
		return Stateful{}, &VariableError{Name: ControllerOrdinalVariable, Value: pod, Set: set, Fix: fix}
	}

	service, set := lookup(ServiceNameVariable)
	if !set {
		return Stateful{}, &VariableError{Name: ServiceNameVariable, Fix: "set it to the StatefulSet's spec.serviceName"}
	}

	return Stateful{
		Pod:         pod,
		StatefulSet: pod[:dash],
		Ordinal:     ordinal,
		Service:     service,
		Port:        valueOr(lookup, ServicePortVariable, "80"),
		Protocol:    valueOr(lookup, ServiceProtocolVariable, "http"),
	}, nil
}

// NameParts returns what stands before and after the ordinal in a bucket name.
func (s Stateful) NameParts(namespace, clusterDomain string) (prefix, suffix string) {
	return s.Protocol + "://" + s.StatefulSet + "-",
		"." + s.Service + "." + namespace + ".svc." + clusterDomain + ":" + s.Port
}

// BucketName returns the bucket name that is the address of the pod with the
// given ordinal. A pod's own bucket has the name at its ordinal in string order, which
// above ten buckets is not always its own address.
func (s Stateful) BucketName(ordinal int, namespace, clusterDomain string) string {
	prefix, suffix := s.NameParts(namespace, clusterDomain)
	return prefix + strconv.Itoa(ordinal) + suffix
}

func anySet(lookup Lookup, names ...string) bool {
	for _, name := range names {
		if _, set := lookup(name); set {
			return true
		}
	}
	return false
}

func valueOr(lookup Lookup, name, fallback string) string {
	if value, set := lookup(name); set {
		return value
	}
	return fallback
}
