package adoption

import (
	"path/filepath"
	"strings"
	"testing"
)

// A module's zip leaves out nested modules and vendor directories, and go install refuses a replace. A checkout shows neither.
func TestInstallOutsideTheCheckout(t *testing.T) {
	if testing.Short() {
		t.Skip("builds other modules")
	}
	const (
		module = "github.com/everyshard/everyshard"
		tag    = "v0.0.1"
	)
	repository := t.TempDir()
	run(t, repository, "git", "init", "--quiet", "--bare")
	commitAll(t, root, "--git-dir="+repository, "--work-tree=.")
	run(t, repository, "git", "update-ref", "refs/tags/"+tag, "HEAD")
	dependencies := "file://" + strings.TrimSpace(run(t, root, "go", "env", "GOMODCACHE")) + "/cache/download," + strings.TrimSpace(run(t, root, "go", "env", "GOPROXY"))

	// Each install has a module cache of its own, so that the user's gets no made-up version.
	installAndPatch := func(env ...string) (cache string) {
		cache, bin := t.TempDir(), t.TempDir()
		env = append(env, "GOMODCACHE="+cache, "GOBIN="+bin, "GOSUMDB=off")
		run(t, bin, "env", append(env, "go", "install", "-trimpath", "-modcacherw", module+"/cmd/everyshard@"+tag)...)
		dir := example(t)
		run(t, dir, filepath.Join(bin, "everyshard"), "patch")
		wantEngineLinked(t, dir)
		return cache
	}

	t.Log("from a git URL")
	cache := installAndPatch("GOPRIVATE="+module, "GOPROXY="+dependencies,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	t.Log("from a proxy made of files, with no network")
	installAndPatch("GONOPROXY=none", "GOPROXY=file://"+cache+"/cache/download")
}
