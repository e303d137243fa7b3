// Command upstream writes everyshard as patches for `git am`: a series for
// knative/pkg at the version that this module pins and, given a checkout, one
// patch for Argo CD. It makes the edits afresh on each run, so this repository
// holds no line of either project.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/mail"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/graft"
	"github.com/everyshard/everyshard/internal/patch/knative"
)

type options struct {
	out, knative, argocd, author string
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.out, "o", "out/upstream", "write the patches under this `directory`")
	flag.StringVar(&o.knative, "knative", "", "make the series against this `checkout` of knative/pkg, not the pinned version")
	flag.StringVar(&o.argocd, "argocd", "", "also make the legacy-url patch against this `checkout` of Argo CD")
	flag.StringVar(&o.author, "author", defaultAuthor, "the `author` of the commits")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("error: unexpected argument %q; see -help", flag.Arg(0))
	}
	written, err := generate(context.Background(), o)
	if err != nil {
		log.Fatal("error: ", err)
	}
	fmt.Println(strings.Join(written, "\n"))
}

const defaultAuthor = "everyshard <everyshard@example.invalid>"

// generate writes the patches, unless one of them cannot be made, and returns their paths.
func generate(ctx context.Context, o options) ([]string, error) {
	author, err := mail.ParseAddress(o.author)
	if err != nil {
		return nil, fmt.Errorf("-author %q: %w; write it as 'Name <address>'", o.author, err)
	}
	if o.knative == "" {
		if o.knative, err = moduleDir(ctx, knative.Module+"/hash"); err != nil {
			return nil, err
		}
	}
	ours, err := moduleDir(ctx, graft.OurModule)
	if err != nil {
		return nil, err
	}
	patches, err := knativeSeries(os.DirFS(ours)).mail(o.knative, author)
	if err != nil {
		return nil, err
	}
	if o.argocd != "" {
		more, err := argocdSeries.mail(o.argocd, author)
		if err != nil {
			return nil, err
		}
		patches = append(patches, more...)
	}

	var written []string
	for _, p := range patches {
		path := filepath.Join(o.out, p.name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return nil, err
		}
		if err := os.WriteFile(path, []byte(p.text), 0o666); err != nil {
			return nil, err
		}
		written = append(written, path)
	}
	return written, nil
}

// moduleDir returns the directory of the module that a package of this build comes from.
func moduleDir(ctx context.Context, pkg string) (string, error) {
	list := exec.CommandContext(ctx, "go", "list", "-f", "{{.Module.Dir}}", pkg)
	list.Stderr = os.Stderr
	dir, err := list.Output()
	if err != nil {
		return "", fmt.Errorf("cannot find %s: %w; run this inside the everyshard checkout", pkg, err)
	}
	return strings.TrimSpace(string(dir)), nil
}
