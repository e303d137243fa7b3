package cli

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

const referencePage = "../../docs/commands.md"

var rewrite = flag.Bool("rewrite", false, "write docs/commands.md from the commands' help")

// describe writes the help of a command, and of those under it, as Markdown.
func describe(page *strings.Builder, cmd *cobra.Command) {
	if cmd.HasParent() && !cmd.HasSubCommands() {
		fmt.Fprintf(page, "\n## %s\n\n```text\n%s\n\n%s\n", strings.TrimPrefix(cmd.CommandPath(), "everyshard "), cmd.UseLine(), cmp.Or(cmd.Long, cmd.Short))
		if cmd.HasAvailableFlags() {
			fmt.Fprintf(page, "\n%s", cmd.Flags().FlagUsages())
		}
		page.WriteString("```\n")
	}
	if cmd.HasExample() {
		fmt.Fprintf(page, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
	}
	for _, child := range cmd.Commands() {
		describe(page, child)
	}
}

func TestReferenceIsTheHelp(t *testing.T) {
	root := newRootCommand("everyshard")
	var page strings.Builder
	fmt.Fprintf(&page, "# Commands\n\n<!-- Generated from the commands' help by: go test ./internal/cli -rewrite -->\n\n%s\n", root.Long)
	describe(&page, root)
	if *rewrite {
		if err := os.WriteFile(referencePage, []byte(page.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	committed, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	if diff := gocmp.Diff(string(committed), page.String()); diff != "" {
		t.Errorf("docs/commands.md is out of date; run go test ./internal/cli -rewrite (-page +help):\n%s", diff)
	}
}
