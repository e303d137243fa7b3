package sharding

import (
	"net/url"
	"strings"
	"testing"
)

var canonicalForms = map[string]string{
	"":                                     "",
	" https://c1.example.com\n":            "https://c1.example.com",
	"HTTPS://C1.Example.com.:443//":        "https://c1.example.com",
	"https://c1.example.com:":              "https://c1.example.com",
	"http://c1.example.com:80":             "http://c1.example.com",
	"http://c1.example.com:443":            "http://c1.example.com:443",
	"https://c1.example.com:6443/":         "https://c1.example.com:6443",
	"https://proxy/K8s/clusters/c-A/":      "https://proxy/K8s/clusters/c-A",
	"https://Proxy:443/?Tenant=A":          "https://proxy?Tenant=A",
	"https://proxy/a%2Fb/../c":             "https://proxy/a%2Fb/../c",
	"https://[2001:DB8::1]:443/":           "https://[2001:db8::1]",
	"https://[2001:db8::443]":              "https://[2001:db8::443]",
	"https://[::1]:6443":                   "https://[::1]:6443",
	"https://2001:db8::1:443":              "https://2001:db8::1:443",
	"https://User:P@ss@C1.example.com:443": "https://User:P@ss@c1.example.com",
	"C1.example.com./":                     "c1.example.com",
	"C1.example.com:443":                   "c1.example.com:443",
	"://%zz[ \x00":                         "://%zz[ \x00",
}

func TestCanonicalServer(t *testing.T) {
	for server, want := range canonicalForms {
		if got := CanonicalServer(server); got != want {
			t.Errorf("CanonicalServer(%q) = %q, want %q", server, got, want)
		}
	}
}

func FuzzCanonicalServer(f *testing.F) {
	for server := range canonicalForms {
		f.Add(server)
	}
	f.Fuzz(func(t *testing.T, server string) {
		canonical := CanonicalServer(server)
		for _, spelling := range []string{canonical, " " + server + "/\n"} {
			if got := CanonicalServer(spelling); got != canonical {
				t.Fatalf("%q gives %q, but %q gives %q", server, canonical, spelling, got)
			}
		}
		RedactServer(server)

		// Where net/url understands a server, its canonical form must be the same endpoint.
		before, err := url.Parse(server)
		if err != nil || strings.Trim(before.Hostname(), ".") == "" || before.Scheme == "" || strings.TrimSpace(server) != server || strings.ContainsAny(server, " %") {
			return
		}
		after, err := url.Parse(canonical)
		if err != nil {
			t.Fatalf("%q gives %q: %v", server, canonical, err)
		}
		host := func(u *url.URL) string { return strings.ToLower(strings.TrimRight(u.Hostname(), ".")) }
		if after.Scheme != before.Scheme || host(after) != host(before) || after.User.String() != before.User.String() ||
			after.Port() != "" && after.Port() != before.Port() || !strings.HasPrefix(before.Path, after.Path) {
			t.Fatalf("%q gives another endpoint, %q", server, canonical)
		}
	})
}

func TestRedactServer(t *testing.T) {
	for server, want := range map[string]string{
		"https://c1.example.com/a@b?tenant=a":   "https://c1.example.com/a@b?tenant=a",
		"admin@prod":                            "admin@prod",
		"https://admin:hunter2@c1:6443/x":       "https://xxxxx@c1:6443/x",
		"\thttps://hunter2@c1":                  "https://xxxxx@c1",
		"admin:hunter2@c1":                      "xxxxx@c1",
		"https://admin:hun/ter2@c1":             "https://xxxxx@c1",
		"https://c1?t=a&Access_Token=hunter2&b": "https://c1?t=a&Access_Token=xxxxx&b",
	} {
		if got := RedactServer(server); got != want {
			t.Errorf("RedactServer(%q) = %q, want %q", server, got, want)
		}
	}
}
