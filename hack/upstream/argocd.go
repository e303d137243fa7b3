package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/everyshard/everyshard"
	"github.com/everyshard/everyshard/internal/patch/change"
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
	canonical, err := extract("sharding/server.go", "CanonicalServer")
	t.check(err)
	t.add("controller/sharding/canonical_server.go", canonical)

	for _, name := range methodLists {
		t.replace(name, "consistent-hashing]", "consistent-hashing, legacy-url]")
	}
	const item = "- `consistent-hashing` "
	t.replace("docs/operator-manual/high_availability.md", item,
		"- `legacy-url` hashes the server URL instead of the `uid`, so that several secrets for one cluster share a shard.\n    "+item)
}

// extract returns one of our files with only a function and the declarations that it needs.
func extract(name, function string) (string, error) {
	source, err := everyshard.Sources.ReadFile(name)
	if err != nil {
		return "", err
	}
	source = change.LF(source)
	syntax, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments)
	if err != nil {
		return "", err
	}

	var kept []ast.Decl
	needed := func(identifier string) bool {
		return identifier == function || slices.ContainsFunc(kept, func(decl ast.Decl) bool { return mentions(decl, identifier) })
	}
	for size := -1; size != len(kept); {
		size = len(kept)
		kept = slices.DeleteFunc(slices.Clone(syntax.Decls), func(decl ast.Decl) bool { return !needed(declared(decl)) })
	}

	text := fmt.Sprintf("package %s\n\nimport (\n", syntax.Name)
	for _, spec := range syntax.Imports {
		if needed(path.Base(strings.Trim(spec.Path.Value, `"`))) {
			text += spec.Path.Value + "\n"
		}
	}
	text += ")"
	for i, decl := range syntax.Decls {
		if i > 0 && slices.Contains(kept, decl) {
			// What lies between two declarations is the comment of the second.
			text += string(source[syntax.Decls[i-1].End()-syntax.FileStart : decl.End()-syntax.FileStart])
		}
	}
	return text + "\n", nil
}

// declared returns the first name that a declaration gives, or "".
func declared(decl ast.Decl) string {
	for node := range ast.Preorder(decl) {
		switch node := node.(type) {
		case *ast.FuncDecl:
			return node.Name.Name
		case *ast.TypeSpec:
			return node.Name.Name
		case *ast.ValueSpec:
			return node.Names[0].Name
		}
	}
	return ""
}
