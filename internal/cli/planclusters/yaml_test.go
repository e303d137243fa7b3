package planclusters

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/sharding"
)

// planCutting plans a YAML text, in which it cuts out the lists of at least long bytes.
func planCutting(text string, long int) (result *Result, cut bool, err error) {
	var inventory Inventory
	for root, err := range yamlDocuments([]byte(text), long) {
		if cut = cut || root != nil && root.items != nil; err == nil {
			err = inventory.readManifest(root, "", 0)
		}
		if err != nil {
			return nil, cut, err
		}
	}
	result, err = Make(&inventory, Layout{sharding.RendezvousURL, 3}, nil)
	return result, cut, err
}

// item returns a cluster Secret as an item of a List, with more lines.
func item(name string, more ...string) string {
	return fmt.Sprintf("- kind: Secret\n  metadata: {name: %s, labels: {%s: cluster}}\n  stringData:\n    server: https://%[1]s\n%[3]s", name, secretTypeLabel, strings.Join(more, ""))
}

func listsToCut() map[string]string {
	two := item("a") + item("b")
	list := func(items string) string { return "apiVersion: v1\nitems:\n" + items + "kind: List\n" }
	return map[string]string{
		"the sample":         sample(),
		"CRLF":               strings.ReplaceAll(list(two), "\n", "\r\n"),
		"indented":           "kind: List\nitems:\n  " + strings.ReplaceAll(two, "\n", "\n  "),
		"comments":           "kind: List\nitems: # all\n\n# - first\n" + item("a") + "# - second\n\n" + item("b"),
		"an implied kind":    "items:\n" + strings.ReplaceAll(two, "- kind: Secret", "-") + "kind: SecretList",
		"not a List":         "items:\n" + two + "kind: Basket",
		"several":            "%YAML 1.1\n---\n" + list(two) + "...\n---\n" + list(item("c")+"-\n"),
		"a dash in a string": list(item("a", "    note: |\n      - b\n      ---\n      items:\n") + item("c")),
		"shared anchors":     list(item("a", "    shard: &pin 1\n") + item("b", "    shard: *pin\n")),
		"a bad value":        "# one\n---\n" + list(two) + "---\n" + list(two+item("c", "    shard: [1]\n")),
		"a bad later line":   list(two) + "---\n" + secret("c", "data: 1"),
	}
}

func TestCuttingAListChangesNothing(t *testing.T) {
	for name, text := range listsToCut() {
		want, _, wantErr := planCutting(text, MaxInput)
		got, cut, err := planCutting(text, 1)
		if diff := cmp.Diff(want, got) + cmp.Diff(fmt.Sprint(wantErr), fmt.Sprint(err)); diff != "" || !cut || (err != nil) != strings.Contains(name, "bad") {
			t.Errorf("%s: cut: %t, %v\n%s", name, cut, err, diff)
		}
	}
	broken := "kind: List\nitems:\n" + item("a") + item("b", "    name: a: b\n")
	if _, _, err := planCutting(broken, 1); !strings.HasPrefix(fmt.Sprint(err), "item 2: not valid YAML or JSON: line 11:") {
		t.Errorf("got %v", err)
	}
}

func FuzzCuttingAList(f *testing.F) {
	for _, text := range listsToCut() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, _, wantErr := planCutting(text, MaxInput)
		if got, _, err := planCutting(text, 1); err == nil && wantErr == nil && !cmp.Equal(want, got) {
			t.Error(cmp.Diff(want, got))
		}
	})
}

func TestYAMLThatCannotBeCutIsRefusedIfLarge(t *testing.T) {
	many := strings.Repeat("{},", maxNodes/3)
	for name, text := range map[string]string{
		"flow style":     "kind: List\nitems: [" + many + "]",
		"one large item": "kind: List\nitems:\n- [" + many + "]",
		"truncated JSON": `{"kind": "List", "items": [` + many,
	} {
		if _, err := planOf(text, sharding.Legacy); !errors.Is(err, errTooLarge) || !strings.Contains(err.Error(), "give JSON") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
