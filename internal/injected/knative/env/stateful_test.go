package env_test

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

	"github.com/everyshard/everyshard/internal/injected/knative/env"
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
	for _, name := range []string{env.ControllerOrdinalVariable, env.ServiceNameVariable, env.ServicePortVariable, env.ServiceProtocolVariable} {
		t.Setenv(name, vars[name])
		if _, set := vars[name]; !set {
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}

	pod, err := env.ParseStateful(vars.lookup)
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
		{env.ControllerOrdinalVariable, "ctrl-0", false},
		{env.ControllerOrdinalVariable, "my-ctrl-2", false},
		{env.ControllerOrdinalVariable, "ctrl-11", false},
		{env.ControllerOrdinalVariable, "ctrl-12", false},
		{env.ControllerOrdinalVariable, "ctrl-007", false},
		{env.ControllerOrdinalVariable, "ctrl-+3", false},
		{env.ControllerOrdinalVariable, "ctrl--3", false},
		{env.ControllerOrdinalVariable, "-3", false},
		{env.ControllerOrdinalVariable, " Ctrl-3", false},
		{env.ControllerOrdinalVariable, unset, true},
		{env.ControllerOrdinalVariable, "", true},
		{env.ControllerOrdinalVariable, "3", true},
		{env.ControllerOrdinalVariable, "ctrl-", true},
		{env.ControllerOrdinalVariable, "ctrl-3 ", true},
		{env.ControllerOrdinalVariable, "ctrl-3\n", true},
		{env.ControllerOrdinalVariable, "ctrl-0x3", true},
		{env.ControllerOrdinalVariable, "ctrl-5d8f7c-x2k9p", true},
		{env.ControllerOrdinalVariable, "ctrl-99999999999999999999", true},
		{env.ControllerOrdinalVariable, "$(POD_NAME)", true},
		{env.ServiceNameVariable, unset, true},
		{env.ServiceNameVariable, "", false},
		{env.ServiceNameVariable, "Svc \n", false},
		{env.ServicePortVariable, "", false},
		{env.ServicePortVariable, "08080", false},
		{env.ServicePortVariable, "metrics", false},
		{env.ServiceProtocolVariable, "", false},
		{env.ServiceProtocolVariable, "WS", false},
	}
	for _, test := range tests {
		t.Run(test.name+"="+test.value, func(t *testing.T) {
			vars := variables{env.ControllerOrdinalVariable: "ctrl-1", env.ServiceNameVariable: "svc"}
			vars[test.name] = test.value
			maps.DeleteFunc(vars, func(_, value string) bool { return value == unset })

			err := agreeWithStock(t, vars)
			var problem *env.VariableError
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
	if err := agreeWithStock(t, variables{}); !errors.Is(err, env.ErrNotStateful) {
		t.Errorf("with nothing set: got %v, want ErrNotStateful", err)
	}
	if err := agreeWithStock(t, variables{env.ReplicaCountVariable: "4"}); err == nil || errors.Is(err, env.ErrNotStateful) {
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
			{env.ControllerOrdinalVariable, pod}, {env.ServiceNameVariable, service},
			{env.ServicePortVariable, port}, {env.ServiceProtocolVariable, protocol},
		} {
			if set&(1<<i) != 0 {
				vars[pair[0]] = pair[1]
			}
		}
		_ = agreeWithStock(t, vars)
	})
}
