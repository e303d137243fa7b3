package env_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/internal/injected/knative/env"
)

var defaultOptions = env.Options{AbsenceGrace: 5 * time.Minute}

func TestParseOptions(t *testing.T) {
	tests := map[string]struct {
		vars variables
		want env.Options
	}{
		"nothing set": {variables{}, defaultOptions},
		"blank":       {variables{env.ReplicaCountVariable: "", env.FailoverVariable: " ", env.AbsenceGraceVariable: "\n"}, defaultOptions},
		"switched off": {
			variables{env.FailoverVariable: "False", env.DisableVariable: "0"}, defaultOptions,
		},
		"whitespace and letter case": {
			variables{
				env.ReplicaCountVariable: " 4\n", env.FailoverVariable: "TRUE ", env.AbsenceGraceVariable: "\t90S",
				env.GroupVariable: " Webhook", env.DisableVariable: "Yes\r\n",
			},
			env.Options{Replicas: 4, Failover: true, AbsenceGrace: 90 * time.Second, Group: "webhook", Disable: true},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			got, malformed := env.ParseOptions(test.vars.lookup)
			if diff := cmp.Diff(test.want, got); diff != "" || malformed != nil {
				t.Errorf("malformed: %v; options (-want +got):\n%s", malformed, diff)
			}
		})
	}
}

func TestMalformedOptionIsNamedAndKeepsItsDefault(t *testing.T) {
	for name, values := range map[string][]string{
		env.ReplicaCountVariable: {"0", "-1", "four", "4.0", "$(REPLICAS)", "99999999999"},
		env.AbsenceGraceVariable: {"300", "0s", "-5m", "10000h"},
		env.FailoverVariable:     {"ture", "2"},
		env.DisableVariable:      {"please\x1b[2J"},
	} {
		for _, value := range values {
			got, malformed := env.ParseOptions(variables{name: value}.lookup)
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
		parse := func(dress func(string) string) (env.Options, int) {
			options, malformed := env.ParseOptions(variables{
				env.ReplicaCountVariable: dress(count), env.FailoverVariable: dress(failover), env.AbsenceGraceVariable: dress(grace),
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
	vars := map[string]string{"STATEFUL_CONTROLLER_ORDINAL": "resolvers-2", "STATEFUL_SERVICE_NAME": "resolvers"}
	pod, err := env.ParseStateful(func(name string) (string, bool) {
		value, set := vars[name]
		return value, set
	})
	if err != nil {
		fmt.Println("Lease mode:", err)
		return
	}
	fmt.Println(pod.BucketName(pod.Ordinal, "tekton", "cluster.local"))
	// Output: http://resolvers-2.resolvers.tekton.svc.cluster.local:80
}
