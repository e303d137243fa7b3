package planclusters

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
)

// noObject is the error for a value that is no Kubernetes object, such as a JSON patch or Helm's values.
type noObject string

func (e noObject) Error() string { return string(e) + ": " + giveKubectl }

// unknownKind is the error for a document that cannot be read far enough to tell its kind.
type unknownKind struct{ error }

func (e unknownKind) Unwrap() error { return e.error }

// errKustomization is no error in a file that is named, where objects of every other kind are passed over in silence.
var errKustomization = noObject("a kustomization")

// secretType matches the label of a cluster's Secret, also where sops has encrypted it.
var secretType = regexp.MustCompile(`secret-type\W*(cluster|ENC\[)`)

// passOver returns the warning for a file that was not named and that err concerns. It returns "" if err
// must stand: for a malformed object of a kind that is read, and for broken text that may be a cluster's Secret.
func passOver(text []byte, err error) (warning string) {
	labelled := secretType.Match(text)
	switch {
	case errors.As(err, new(noObject)):
		warning = "not a Kubernetes object"
	case errors.Is(err, errTooLarge):
		return ""
	case bytes.Contains(text, []byte("{{")):
		warning = fmt.Sprintf("it seems to be a template (%v)", err)
	case errors.As(err, new(unknownKind)) && !labelled:
		warning = err.Error()
	default:
		return ""
	}
	if labelled {
		warning += "; the file has the label of a cluster's Secret, so clusters may be missing here: render it, and give the result"
	}
	return warning
}
