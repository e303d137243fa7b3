package layout

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// relativeLink matches a Markdown link with no scheme: its file, and its anchor.
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor  = regexp.MustCompile(`[^a-z0-9_ -]`)
)

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestLinksOfTheManualLeadSomewhere(t *testing.T) {
	for _, pattern := range []string{"*.md", "docs/*.md", "hack/*/*.md", "examples/*/*.md"} {
		pages, _ := filepath.Glob("../../" + pattern) // The patterns are valid.
		if len(pages) == 0 {
			t.Errorf("no page is %s", pattern)
		}
		for _, page := range pages {
			for _, link := range relativeLink.FindAllStringSubmatch(readPage(t, page), -1) {
				target, anchor := page, link[2]
				if link[1] != "" {
					target = filepath.Join(filepath.Dir(page), link[1])
				}
				if _, err := os.Stat(target); err != nil {
					t.Errorf("%s: %v", page, err)
				} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(readPage(t, target), -1), func(title []string) bool {
					return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
				}) {
					t.Errorf("%s: %s has no heading #%s", page, target, anchor)
				}
			}
		}
	}
}
