// Package clitest runs command lines in a test's own process.
package clitest

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/everyshard/everyshard/internal/cli"
)

// Outcome is how a command ended.
type Outcome struct {
	Status         int
	Stdout, Stderr string
}

// Run runs everyshard with the words of line, and then more, as its arguments.
func Run(ctx context.Context, line string, more ...string) Outcome {
	return Pipe(ctx, "", line, more...)
}

// Pipe is Run with text on standard input.
func Pipe(ctx context.Context, stdin, line string, more ...string) Outcome {
	var stdout, stderr strings.Builder
	status := cli.Run(ctx, slices.Concat([]string{"everyshard"}, strings.Fields(line), more), strings.NewReader(stdin), &stdout, &stderr)
	return Outcome{status, stdout.String(), stderr.String()}
}

func (o Outcome) String() string {
	return fmt.Sprintf("exit status %d\n%s%s", o.Status, o.Stdout, o.Stderr)
}

// Matches reports whether the status is as given and the output has each text, whatever the spacing.
func (o Outcome) Matches(status int, texts ...string) bool {
	all := strings.Join(strings.Fields(o.Stdout+" "+o.Stderr), " ")
	return o.Status == status && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(all, text) })
}

// Expect ends the test unless the outcome matches.
func (o Outcome) Expect(t testing.TB, status int, texts ...string) Outcome {
	t.Helper()
	if !o.Matches(status, texts...) {
		t.Fatalf("want exit status %d and %q, got %s", status, texts, o)
	}
	return o
}

// Kubeconfig writes a kubeconfig for the server, and returns its path.
func Kubeconfig(t *testing.T, server string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	config := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"local": {Server: server}},
		Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local"}},
		CurrentContext: "local",
	}
	if err := clientcmd.WriteToFile(config, path); err != nil {
		t.Fatal(err)
	}
	return path
}
