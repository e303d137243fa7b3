package compat_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/compat"
)

var defaultOptions = compat.Options{AbsenceGrace: 5 * time.Minute}

func TestParseOptions(t *testing.T) {
	tests := map[string]struct {
		vars variables
		want compat.Options
	}{
		"nothing set": {variables{}, defaultOptions},
		"blank":       {variables{compat.EnvReplicaCount: "", compat.EnvFailover: " ", compat.EnvAbsenceGrace: "\n"}, defaultOptions},
		"switched off": {
			variables{compat.EnvFailover: "False", compat.EnvDisable: "0"}, defaultOptions,
		},
		"whitespace and letter case": {
			variables{
				compat.EnvReplicaCount: " 4\n", compat.EnvFailover: "TRUE ", compat.EnvAbsenceGrace: "\t90S",
				compat.EnvGroup: " Webhook", compat.EnvDisable: "Yes\r\n",
			},
			compat.Options{Replicas: 4, Failover: true, AbsenceGrace: 90 * time.Second, Group: "webhook", Disable: true},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			got, malformed := compat.ParseOptions(test.vars.lookup)
			if diff := cmp.Diff(test.want, got); diff != "" || malformed != nil {
				t.Errorf("malformed: %v; options (-want +got):\n%s", malformed, diff)
			}
		})
	}
}

func TestMalformedOptionIsNamedAndKeepsItsDefault(t *testing.T) {
	for name, values := range map[string][]string{
		compat.EnvReplicaCount: {"0", "-1", "four", "4.0", "$(REPLICAS)", "99999999999"},
		compat.EnvAbsenceGrace: {"300", "0s", "-5m", "10000h"},
		compat.EnvFailover:     {"ture", "2"},
		compat.EnvDisable:      {"please\x1b[2J"},
	} {
		for _, value := range values {
			got, malformed := compat.ParseOptions(variables{name: value}.lookup)
			if got != defaultOptions || len(malformed) != 1 {
				t.Fatalf("%s=%q: got %+v and %v, want the defaults and one error", name, value, got, malformed)
			}
			if text := malformed[0].Error(); !strings.Contains(text, name+"="+strconv.Quote(value)) || !strings.Contains(text, "set it to") {
				t.Errorf("%q does not name the variable, its value and the fix", text)
			}
		}
	}
}

func FuzzParseOptions(f *testing.F) {
	f.Add("4", "true", "5m")
	f.Add("-0", "ON", "1e9h")
	f.Fuzz(func(t *testing.T, count, failover, grace string) {
		parse := func(dress func(string) string) (compat.Options, int) {
			options, malformed := compat.ParseOptions(variables{
				compat.EnvReplicaCount: dress(count), compat.EnvFailover: dress(failover), compat.EnvAbsenceGrace: dress(grace),
			}.lookup)
			return options, len(malformed)
		}
		plain, plainErrors := parse(func(s string) string { return s })
		if plain.Replicas < 0 || plain.AbsenceGrace <= 0 {
			t.Errorf("unusable options %+v", plain)
		}
		if padded, paddedErrors := parse(func(s string) string { return " " + s + "\r\n" }); padded != plain || paddedErrors != plainErrors {
			t.Errorf("whitespace turned %+v with %d errors into %+v with %d", plain, plainErrors, padded, paddedErrors)
		}
	})
}

func ExampleParseStateful() {
	env := map[string]string{"STATEFUL_CONTROLLER_ORDINAL": "resolvers-2", "STATEFUL_SERVICE_NAME": "resolvers"}
	pod, err := compat.ParseStateful(func(name string) (string, bool) {
		value, set := env[name]
		return value, set
	})
	if err != nil {
		fmt.Println("Lease mode:", err)
		return
	}
	fmt.Println(pod.BucketName(pod.Ordinal, "tekton", "cluster.local"))
	// Output: http://resolvers-2.resolvers.tekton.svc.cluster.local:80
}
