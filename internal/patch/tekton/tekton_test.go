package tekton

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/everyshard/everyshard/internal/patch/graft"
)

// checkout has the fixture in each of dirs, with pairs of texts replaced. It is built and run in test/adoption.
func checkout(t *testing.T, dirs []string, replacements ...string) fstest.MapFS {
	t.Helper()
	source, err := os.ReadFile("testdata/framework/framework.go")
	if err != nil {
		t.Fatal(err)
	}
	tree := fstest.MapFS{}
	for _, dir := range dirs {
		tree[dir+"/framework.go"] = &fstest.MapFile{Data: []byte(strings.NewReplacer(replacements...).Replace(string(source)))}
	}
	return tree
}

func TestOnlyLackingChecksAreAdded(t *testing.T) {
	leader := []string{"id, _ :=", "r.IsLeaderFor(key)\nid, _ :="}
	selector := []string{"r.PromoteFunc =", "LeaderAwareFuncsWithSelector()\nr.PromoteFunc ="}
	for name, test := range map[string]struct {
		dirs, has []string
		want      checks
	}{
		"neither, as up to v1.14":  {Frameworks, nil, checks{CheckLeader: true, CheckType: true}},
		"leader, as in v1.15":      {Frameworks, leader, checks{CheckType: true}},
		"selector alone":           {Frameworks, selector, checks{CheckLeader: true}},
		"both":                     {Frameworks, slices.Concat(leader, selector), checks{}},
		"no deprecated framework":  {Frameworks[:1], leader, checks{CheckType: true}},
		"a fork's check of a type": {Frameworks, []string{"id, _ :=", "r.resolver.GetSelector(ctx)\nid, _ :="}, checks{CheckLeader: true}},
	} {
		t.Run(name, func(t *testing.T) {
			d, err := Target.Stamped(checkout(t, test.dirs, test.has...))
			if err != nil {
				t.Fatal(err)
			}
			if test.want == (checks{}) {
				if changes, err := d.Changes(); len(changes) > 0 || err != nil {
					t.Errorf("changed %q, %v", changes.Paths(), err)
				}
				return
			}
			for _, dir := range test.dirs {
				names, err := d.Identifiers(graft.Func{Dir: dir, Receiver: "*Reconciler", Name: "Reconcile"})
				if got := (checks{names["IsLeaderFor"], names["GetSelector"]}); got != test.want || !names["stockReconcile"] || err != nil {
					t.Errorf("%s: the wrapper has %+v, %v; want %+v", dir, got, err, test.want)
				}
				imports, err := d.Reach(Module, dir)
				if !slices.Contains(imports, Module+"/internal/everyshard/knative/env") || err != nil {
					t.Errorf("%s imports %q, %v", dir, imports, err)
				}
			}
		})
	}
}

func TestAnUnexpectedTreeIsRefused(t *testing.T) {
	for says, tree := range map[string]fstest.MapFS{
		"Reconcile is not declared":            checkout(t, Frameworks[1:]),
		"NewController is not declared":        checkout(t, Frameworks, "NewController", "New"),
		"has the signature":                    checkout(t, Frameworks, "key string", "key []byte"),
		"has no field resolutionRequestLister": checkout(t, Frameworks, "resolutionRequestLister", "requests"),
	} {
		if _, err := Target.Patch(tree); !errors.Is(err, graft.ErrUnsupported) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
