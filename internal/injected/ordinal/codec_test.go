package ordinal

import (
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"
)

// storedRecord is a record of version 1 with every field in use. Later releases must open it whole.
func storedRecord(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/record-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func requireSameJSON(t *testing.T, want, got string) {
	t.Helper()
	var trees [2]any // JSON of any shape
	for i, text := range []string{want, got} {
		if err := json.Unmarshal([]byte(text), &trees[i]); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(trees[0], trees[1]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func mustDecode(t *testing.T, text string) *Record {
	t.Helper()
	record, err := Decode(text)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func mustEncode(t *testing.T, record *Record) string {
	t.Helper()
	text, err := record.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestVersion1OpensWhole(t *testing.T) {
	record := mustDecode(t, storedRecord(t))
	if record.unknown != nil || record.Members[0].unknown != nil || record.Members[1].unknown != nil {
		t.Errorf("some fields are no longer known: %+v", record)
	}
	requireSameJSON(t, storedRecord(t), mustEncode(t, record))
}

func TestUnknownFieldsSurviveARewrite(t *testing.T) {
	extended := strings.NewReplacer(
		`"serial"`, `"zone": {"a": [1, 2]}, "serial"`,
		`"beat"`, `"weight": 3, "beat"`,
		`"buckets"`, `"salt": "x", "buckets"`,
		`"end"`, `"step": null, "end"`,
	).Replace(storedRecord(t))
	requireSameJSON(t, extended, mustEncode(t, mustDecode(t, extended)))

	f := newFleet(t)
	f.store(mustDecode(t, extended))
	f.start(1, nil)
	for field, want := range map[string]int{`"zone"`: 1, `"weight"`: 2, `"salt"`: 2, `"step"`: 2} {
		if text := mustEncode(t, f.lease.Record); strings.Count(text, field) != want || f.lease.Record.Serial <= 41 {
			t.Errorf("want %s %d times after a member's write: %s", field, want, text)
		}
	}
}

func TestReleaseIsDroppedWhenAnOlderProcessHasTheEntry(t *testing.T) {
	for author, want := range map[string]string{"k3j2h": "0.3.0", "its predecessor": ""} {
		text := strings.Replace(storedRecord(t), `"beat"`, `"release": "0.3.0", "author": "`+author+`", "beat"`, 1)
		if got := mustDecode(t, text).Members[0].Release; got != want {
			t.Errorf("written by %s: got the release %q, want %q", author, got, want)
		}
	}
}

func TestDecodeRefuses(t *testing.T) {
	edit := func(old, replacement string) string { return strings.Replace(storedRecord(t), old, replacement, 1) }
	for want, texts := range map[error][]string{
		ErrUnknownVersion: {edit(`"version": 1`, `"version": 2`), `{"version": 2, "holders": "elsewhere"}`, `{"version": "v2"}`},
		ErrCorrupt: {
			"", "null", "{}", "[1]", `{"version": 1}`, storedRecord(t)[:200], storedRecord(t) + "{}",
			edit("[0, -1, 0, 0]", "[0, -1, 0]"), edit("[0, -1, 0, 0]", "[0, 7, 0, 0]"),
			edit(`"ordinal": 1`, `"ordinal": 0`), edit(`"ordinal": 1`, `"ordinal": -1`),
			edit(`"buckets": 8`, `"buckets": 5000`), edit(`"left"`, `"gone"`), edit(`"inferred"`, `"guessed"`),
			edit(`"40s"`, `"2m"`), edit(`"1m0s"`, `"2000000h"`), edit(`"settling": "10s"`, `"settling": "-1s"`),
			edit(`"end": 2`, `"end": -2`),
		},
	} {
		for _, text := range texts {
			if _, err := Decode(text); !errors.Is(err, want) {
				t.Errorf("got %v, want %v, for %s", err, want, text)
			}
		}
	}
}

func TestEncodeRefusesWhatDecodeWould(t *testing.T) {
	record := mustDecode(t, storedRecord(t))
	record.Holders[1] = 7
	if text, err := record.Encode(); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "held by 7") {
		t.Errorf("got %q and error %v, want an error that names the holder", text, err)
	}
}

// FuzzDecode requires that whatever is accepted survives a rewrite, and can be
// planned and joined.
func FuzzDecode(f *testing.F) {
	f.Add(storedRecord(f))
	f.Add(strings.Replace(storedRecord(f), `"beat"`, `"extra": {}, "BEAT"`, 1))
	f.Add(`{"version":1,"names":{"buckets":1},"holders":[-1],"members":null}`)
	f.Fuzz(func(t *testing.T, text string) {
		record, err := Decode(text)
		if err != nil {
			if !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrUnknownVersion) {
				t.Fatalf("unclassified error %v", err)
			}
			return
		}
		once := mustEncode(t, record)
		again := mustDecode(t, once)
		if twice := mustEncode(t, again); once != twice || !reflect.DeepEqual(record.Survey(record.Plan()), again.Survey(again.Plan())) {
			t.Fatalf("a rewrite changed the record:\n%s\n%s", once, twice)
		}
		fleet := newFleet(t)
		fleet.store(record)
		fleet.start(0, nil)
		if fleet.lease.Record.Member(0) == nil {
			t.Fatalf("pod 0 could not join %s", once)
		}
	})
}

func TestLeaseNamesAreValidAndDistinct(t *testing.T) {
	if got, want := (FleetID{"resolvers", "controller", ""}).LeaseName(), "everyshard.resolvers.controller"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	seen := map[string]FleetID{}
	parts := []string{"", "a", "A", "a.b", "a-b", "a_b", "b", "-", "日本", strings.Repeat("x", 64), strings.Repeat("x", 300)}
	for _, set := range parts {
		for _, component := range parts {
			for _, group := range parts {
				fleet := FleetID{set, component, group}
				name := fleet.LeaseName()
				if problems := validation.IsDNS1123Subdomain(name); problems != nil {
					t.Fatalf("%q: %v", name, problems)
				}
				if other, taken := seen[name]; taken {
					t.Fatalf("%q and %q share %q", fleet, other, name)
				}
				seen[name] = fleet
			}
		}
	}
}
