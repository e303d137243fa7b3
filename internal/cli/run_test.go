package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/internal/cli/clitest"
)

func TestCommandsNameAnUnreachableServer(t *testing.T) {
	t.Parallel()
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	hanging := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer hanging.Close()
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer refusing.Close()
	for line, status := range map[string]int{"status ctl": 2, "status -A --watch": 2, "enable ctl": 1, "disable ctl": 1} {
		clitest.Run(t.Context(), line, "--kubeconfig", clitest.Kubeconfig(t, closed.URL)).Expect(t, status, "cannot reach the API server at "+closed.URL, "connection refused")
		clitest.Run(t.Context(), line, "--kubeconfig", clitest.Kubeconfig(t, hanging.URL), "--request-timeout=50ms").Expect(t, status, "cannot reach the API server at "+hanging.URL)
		clitest.Run(t.Context(), line, "--kubeconfig", clitest.Kubeconfig(t, refusing.URL)).Expect(t, status, "did not accept the credentials")
		clitest.Run(t.Context(), line, "--kubeconfig", t.TempDir()+"/absent").Expect(t, status, "loading the kubeconfig", "absent")
	}
	t.Log("without the flag, too, a server that never answers is an error")
	clitest.Run(t.Context(), "status ctl", "--kubeconfig", clitest.Kubeconfig(t, hanging.URL)).Expect(t, 2, "cannot reach the API server")
}

func TestErrorsAndWarningsOnlyDisplay(t *testing.T) {
	t.Parallel()
	const reversal = "\u202e"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Warning", `299 - "beware`+reversal+`"`)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","message":"refused`+reversal+`"}`)
	}))
	defer server.Close()
	flags := " --kubeconfig " + clitest.Kubeconfig(t, server.URL)
	for line, text := range map[string]string{
		"status ctl" + flags:                         `Warning: beware\u202e error: refused\u202e`,
		"enable ctl" + flags:                         `Warning: beware\u202e error: refused\u202e`,
		"status --x" + reversal:                      `--x\u202e`,
		"disable ctl --kubeconfig \x1b[2J":           `\x1b[2J`,
		"plan clusters --replicas 2 -f a" + reversal: `a\u202e`,
		"patch a" + reversal:                         `a\u202e`,
	} {
		o := clitest.Run(t.Context(), line)
		if o.Status == 0 || !o.Matches(o.Status, text) || strings.ContainsAny(o.String(), reversal+"\x1b") {
			t.Errorf("%q: want %q, got %q", line, text, o)
		}
	}
}
