package patch

import (
	"os"
	"strings"
	"testing"
)

const sparePath = "third_party_everyshard/knative.dev/pkg"

var savedLicences = files{inCopy + "LICENSE": "A licence.\n", "third_party/go.uber.org/zap/LICENSE.txt": "Another.\n"}

// saveLicences does what `go-licenses save --force --save_path=third_party` does.
func (p place) saveLicences() place {
	p.must(os.RemoveAll(p.at("third_party").dir))
	return p.write(savedLicences)
}

func eachWayToBuild(t *testing.T, test func(p place, vendored bool)) {
	t.Parallel()
	for name, vendored := range map[string]bool{"plain": false, "vendored": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPlace(t).app("v0.1.0", "")
			if vendored {
				p.run("go", "mod", "vendor")
			}
			test(p, vendored)
		})
	}
}

func TestCopySurvivesGoLicenses(t *testing.T) {
	eachWayToBuild(t, func(p place, vendored bool) {
		stock := p.saveLicences().snapshot()
		p.wantRefusal(Check, "not patched")
		p.wantNote(p.patch(), "the copy is in third_party_everyshard")
		p.saveLicences().wantUpToDate()
		p.wantOutput("patched v0.1.0")
		if vendored {
			p.wantVendorAsGoMakesIt("mod")
		}
		p.undo()
		p.wantFiles(stock)
	})
}

func TestACopyThatGoLicensesHasOverwritten(t *testing.T) {
	eachWayToBuild(t, func(p place, vendored bool) {
		goMod := p.snapshot()["go.mod"]
		p.patch()
		p.saveLicences().wantRefusal(Check, "not patched")
		p.patch()
		p.wantOutput("patched v0.1.0")
		if vendored {
			p.wantVendorAsGoMakesIt("mod")
		}
		p.undo()
		p.wantOutput("v0.1.0")

		p.must(os.RemoveAll(p.at("third_party").dir))
		p.patch()
		p.saveLicences().undo()
		if got := p.snapshot()["go.mod"]; got != goMod {
			p.Errorf("go.mod is left as\n%s", got)
		}
	})
}

func TestAnExistingCopyStaysUntilItIsMoved(t *testing.T) {
	t.Parallel()
	p := newPlace(t).app("v0.1.0", "")
	p.patch()
	p.write(files{"third_party/go.uber.org/zap/LICENSE.txt": ""}).wantUpToDate()
	p.must(os.RemoveAll(p.at(copyPath).dir))
	p.wantNote(p.patch(), "everyshard patch --undo && everyshard patch")
	p.undo()
	if summary := p.patch().Summary; !strings.Contains(summary, sparePath) {
		t.Error(summary)
	}

	t.Log("nor does a copy go back when the licences are gone")
	p.must(os.RemoveAll(p.at("third_party").dir))
	p.wantUpToDate()
}

func TestWhereANewCopyGoes(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		has  files
		want string
	}{
		"Knative's licences":       {files{"third_party/VENDOR-LICENSE/knative.dev/pkg/LICENSE": ""}, copyPath},
		"another module's licence": {files{"third_party/k8s.io/api/LICENSE": ""}, sparePath},
		"another module's fork":    {files{"third_party/k8s.io/api/LICENSE": "", "third_party/k8s.io/api/go.mod": ""}, copyPath},
		"a copied package":         {files{"third_party/k8s.io/heap/LICENSE": "", "third_party/k8s.io/heap/heap.go": "package heap\n"}, copyPath},
	} {
		if summary := newPlace(t).app("v0.1.0", "").write(test.has).patch().Summary; !strings.Contains(summary, " into "+test.want) {
			t.Errorf("%s: %s", name, summary)
		}
	}
}
