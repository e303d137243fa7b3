package main

import (
	"fmt"
	"go/ast"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/everyshard/everyshard"
)

var argocdSeries = series{"argo-cd", []commit{{"legacy-url", addLegacyURL}}}

// methodLists are the files whose help text, or its generated copy, lists the sharding methods.
var methodLists = []string{
	"cmd/argocd-application-controller/commands/argocd_application_controller.go",
	"cmd/argocd/commands/admin/cluster.go",
	"docs/operator-manual/server-commands/argocd-application-controller.md",
	"docs/user-guide/commands/argocd_admin_cluster_shards.md",
	"docs/user-guide/commands/argocd_admin_cluster_stats.md",
}

func addLegacyURL(t *tree) {
	const neighbour = "ConsistentHashingWithBoundedLoadsAlgorithm"
	t.splice("common/common.go", neighbour, within[*ast.ValueSpec]("", neighbour).after, `

// LegacyURLShardingAlgorithm hashes the server URL, so that all secrets for one cluster are on one shard.
LegacyURLShardingAlgorithm = "legacy-url"`)
	t.splice("controller/sharding/sharding.go", "a case for "+neighbour, within[*ast.CaseClause]("GetDistributionFunction", neighbour).after, `
case common.LegacyURLShardingAlgorithm:
distributionFunction = LegacyDistributionByURLFunction(replicasCount)`)

	module := modfile.ModulePath(t.read("go.mod"))
	for _, name := range []string{"legacy_url.go", "legacy_url_test.go"} {
		t.add("controller/sharding/"+name, strings.ReplaceAll(file(name), "ARGOCD", module))
	}
	t.add("controller/sharding/canonical_server.go", extract(t, "sharding/server.go", "CanonicalServer"))

	for _, name := range methodLists {
		t.replace(name, "consistent-hashing]", "consistent-hashing, legacy-url]")
	}
	const item = "- `consistent-hashing` "
	t.replace("docs/operator-manual/high_availability.md", item,
		"- `legacy-url` hashes the server URL instead of the `uid`, so that several secrets for one cluster share a shard.\n    "+item)
}

// extract returns one of our files with only a function and the declarations that it needs.
func extract(t *tree, name, function string) string {
	source, err := everyshard.Sources.ReadFile(name)
	t.check(err)
	file := t.parse(name, source)

	var kept []ast.Decl
	needed := func(identifier string) bool {
		return identifier == function || slices.ContainsFunc(kept, func(decl ast.Decl) bool { return mentions(decl, identifier) })
	}
	for size := -1; size != len(kept); {
		size = len(kept)
		kept = slices.DeleteFunc(slices.Clone(file.Decls), func(decl ast.Decl) bool { return !needed(declared(decl)) })
	}

	var imports strings.Builder
	for _, pkg := range file.imports() {
		if needed(path.Base(pkg)) {
			fmt.Fprintf(&imports, "%q\n", pkg)
		}
	}
	return fmt.Sprintf("package %s\n\nimport (\n%s)%s\n", file.Name, &imports, file.declarations(func(decl ast.Decl) bool { return slices.Contains(kept, decl) }))
}
