package status

import (
	"strings"
	"testing"
)

func FuzzParseKey(f *testing.F) {
	for text, valid := range map[string]bool{"ci/run": true, "node": true, "/node": true, "": false, "ci/": false, "a/b/c": false, "ci/my run": false} {
		if _, err := parseKey(text); (err == nil) != valid {
			f.Errorf("parseKey(%q) = %v, want valid %t", text, err, valid)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		key, err := parseKey(text)
		if err == nil && strings.TrimPrefix(key.String(), "/") != strings.TrimPrefix(text, "/") {
			t.Errorf("parseKey(%q) = %q", text, key)
		}
	})
}
