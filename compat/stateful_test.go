package compat_test

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	knative "knative.dev/pkg/leaderelection"
	"knative.dev/pkg/network"

	"github.com/everyshard/everyshard/compat"
)

type variables map[string]string

func (v variables) lookup(name string) (string, bool) {
	value, set := v[name]
	return value, set
}

// agreeWithStock requires the mode and the bucket names that knative.dev/pkg gives.
func agreeWithStock(t *testing.T, vars variables) error {
	t.Helper()
	const buckets = 12
	t.Setenv("SYSTEM_NAMESPACE", "ns")
	for _, name := range []string{compat.EnvControllerOrdinal, compat.EnvServiceName, compat.EnvServicePort, compat.EnvServiceProtocol} {
		t.Setenv(name, vars[name])
		if _, set := vars[name]; !set {
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}

	pod, err := compat.ParseStateful(vars.lookup)
	home, set, stockErr := knative.NewStatefulSetBucketAndSet(buckets)
	if ordinalMode := err == nil && pod.Ordinal < buckets; ordinalMode != (stockErr == nil) {
		t.Fatalf("%q: we get %+v and %v, stock gets %v", vars, pod, err, stockErr)
	}
	if stockErr != nil {
		if surplus := strings.HasPrefix(stockErr.Error(), "ordinal "); surplus != (err == nil) {
			t.Fatalf("%q: we get %v, stock gets %v", vars, err, stockErr)
		}
		return err
	}

	var names []string
	for ordinal := range buckets {
		names = append(names, pod.BucketName(ordinal, "ns", network.GetClusterDomainName()))
	}
	slices.Sort(names)
	if diff := cmp.Diff(set.BucketList(), names); diff != "" {
		t.Errorf("%q: names (-stock +ours):\n%s", vars, diff)
	}
	if names[pod.Ordinal] != home.Name() {
		t.Errorf("%q: home is %q, stock's is %q", vars, names[pod.Ordinal], home.Name())
	}
	return err
}

func TestParseStatefulAgreesWithStock(t *testing.T) {
	const unset = "\x00"
	tests := []struct {
		name, value string
		// blamed is whether the variable sends the pod to Lease mode.
		blamed bool
	}{
		{compat.EnvControllerOrdinal, "ctrl-0", false},
		{compat.EnvControllerOrdinal, "my-ctrl-2", false},
		{compat.EnvControllerOrdinal, "ctrl-11", false},
		{compat.EnvControllerOrdinal, "ctrl-12", false},
		{compat.EnvControllerOrdinal, "ctrl-007", false},
		{compat.EnvControllerOrdinal, "ctrl-+3", false},
		{compat.EnvControllerOrdinal, "ctrl--3", false},
		{compat.EnvControllerOrdinal, "-3", false},
		{compat.EnvControllerOrdinal, " Ctrl-3", false},
		{compat.EnvControllerOrdinal, unset, true},
		{compat.EnvControllerOrdinal, "", true},
		{compat.EnvControllerOrdinal, "3", true},
		{compat.EnvControllerOrdinal, "ctrl-", true},
		{compat.EnvControllerOrdinal, "ctrl-3 ", true},
		{compat.EnvControllerOrdinal, "ctrl-3\n", true},
		{compat.EnvControllerOrdinal, "ctrl-0x3", true},
		{compat.EnvControllerOrdinal, "ctrl-5d8f7c-x2k9p", true},
		{compat.EnvControllerOrdinal, "ctrl-99999999999999999999", true},
		{compat.EnvControllerOrdinal, "$(POD_NAME)", true},
		{compat.EnvServiceName, unset, true},
		{compat.EnvServiceName, "", false},
		{compat.EnvServiceName, "Svc \n", false},
		{compat.EnvServicePort, "", false},
		{compat.EnvServicePort, "08080", false},
		{compat.EnvServicePort, "metrics", false},
		{compat.EnvServiceProtocol, "", false},
		{compat.EnvServiceProtocol, "WS", false},
	}
	for _, test := range tests {
		t.Run(test.name+"="+test.value, func(t *testing.T) {
			vars := variables{compat.EnvControllerOrdinal: "ctrl-1", compat.EnvServiceName: "svc"}
			vars[test.name] = test.value
			maps.DeleteFunc(vars, func(_, value string) bool { return value == unset })

			err := agreeWithStock(t, vars)
			var problem *compat.VariableError
			if blamed := errors.As(err, &problem); blamed != test.blamed {
				t.Fatalf("got error %v, want one: %t", err, test.blamed)
			}
			if test.blamed && (problem.Name != test.name || !strings.Contains(err.Error(), "set it to")) {
				t.Errorf("%q does not name %s and the fix", err, test.name)
			}
		})
	}
}

func TestParseStatefulTellsIntendedLeaseModeFromAMistake(t *testing.T) {
	if err := agreeWithStock(t, variables{}); !errors.Is(err, compat.ErrNotStateful) {
		t.Errorf("with nothing set: got %v, want ErrNotStateful", err)
	}
	if err := agreeWithStock(t, variables{compat.EnvReplicaCount: "4"}); err == nil || errors.Is(err, compat.ErrNotStateful) {
		t.Errorf("with only the count set: got %v, want a missing variable", err)
	}
}

func FuzzParseStateful(f *testing.F) {
	f.Add("ctrl-3", "svc", "80", "http", uint8(15))
	f.Add("a--1 ", "", "", "", uint8(3))
	f.Add("ctrl-10", "svc", "", "", uint8(1))
	f.Fuzz(func(t *testing.T, pod, service, port, protocol string, set uint8) {
		if strings.ContainsRune(pod+service+port+protocol, 0) {
			t.Skip("no variable can hold a NUL")
		}
		vars := variables{}
		for i, pair := range [][2]string{
			{compat.EnvControllerOrdinal, pod}, {compat.EnvServiceName, service},
			{compat.EnvServicePort, port}, {compat.EnvServiceProtocol, protocol},
		} {
			if set&(1<<i) != 0 {
				vars[pair[0]] = pair[1]
			}
		}
		_ = agreeWithStock(t, vars)
	})
}
