package kube

import (
	"encoding/json"
	"io"

	"sigs.k8s.io/yaml"

	"github.com/everyshard/everyshard/internal/cli/output"
)

// Manifests are objects to print for kubectl apply, each as a YAML document.
type Manifests [][]byte

// NewManifests encodes API objects or apply configurations, which share no interface.
func NewManifests(objects ...any) (Manifests, error) {
	manifests := make(Manifests, len(objects))
	for i, object := range objects {
		var err error
		if manifests[i], err = output.MarshalYAML(object); err != nil {
			return nil, err
		}
	}
	return manifests, nil
}

// writeJSON prints the objects as one List.
func (m Manifests) writeJSON(w io.Writer) error {
	list := struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}{APIVersion: "v1", Kind: "List", Items: make([]json.RawMessage, len(m))}
	for i, document := range m {
		var err error
		if list.Items[i], err = yaml.YAMLToJSON(document); err != nil {
			return err
		}
	}
	text, err := output.MarshalJSON(list)
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}
