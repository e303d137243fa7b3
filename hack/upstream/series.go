package main

import (
	"embed"
	"fmt"
	"net/mail"
	"os"
	"path"
	"strings"
)

// files holds the commit messages and the new files.
//
//go:embed files
var files embed.FS

func file(name string) string {
	text, err := files.ReadFile("files/" + name + ".txt")
	if err != nil {
		panic(err) // Every name is a constant of this program.
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// A series is the commits for one project, each on top of the one before.
type series struct {
	project string
	commits []commit
}

type commit struct {
	// name is part of the patch's file name, and names its message in files.
	name string
	edit func(*tree)
}

type patchFile struct{ name, text string }

// mail returns the series against the checkout in dir, as `git format-patch` would write it.
func (s series) mail(dir string, author *mail.Address) ([]patchFile, error) {
	t := newTree(os.DirFS(dir))
	var patches []patchFile
	for i, c := range s.commits {
		c.edit(t)
		changes, err := t.commit()
		if err != nil {
			return nil, fmt.Errorf("%s is not a checkout of %s that %s can be made against: %w", dir, s.project, c.name, err)
		}
		subject, body, _ := strings.Cut(file(c.name+".message"), "\n")
		patches = append(patches, patchFile{
			name: path.Join(s.project, fmt.Sprintf("%04d-%s.patch", i+1, c.name)),
			text: fmt.Sprintf("From %040d Mon Sep 17 00:00:00 2001\nFrom: %s\nSubject: [PATCH %d/%d] %s\nContent-Type: text/plain; charset=UTF-8\n%s---\n%s",
				0, author, i+1, len(s.commits), subject, body, changes.Diff()),
		})
	}
	return patches, nil
}
