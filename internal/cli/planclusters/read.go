package planclusters

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxListDepth bounds Lists inside Lists.
const maxListDepth = 8

// Read adds the cluster Secrets and Applications in a YAML or JSON file, and
// passes over other objects. An error names the file and the document, and quotes no value.
func (in *Inventory) Read(name string, r io.Reader) error {
	text, err := readText(r, MaxInput)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	number, empty := 0, true
	for root, err := range documents(text) {
		number++
		if err == nil {
			empty = empty && isAbsent(root)
			err = in.readManifest(root, "", 0)
		}
		if err != nil {
			return fmt.Errorf("%s: document %d: %w", name, number, err)
		}
	}
	if empty {
		return fmt.Errorf("%s is empty: give it what `kubectl get secrets,applications -o yaml` prints", name)
	}
	return nil
}

// readManifest reads one object or list. The items of a list such as a SecretList have an implied kind.
func (in *Inventory) readManifest(node *yaml.Node, impliedKind string, depth int) error {
	switch node = resolve(node); {
	case isAbsent(node):
		return nil
	case node.Kind == yaml.SequenceNode:
		return in.readItems(node.Content, "", depth)
	case node.Kind != yaml.MappingNode:
		return errors.New("not a Kubernetes object: give manifests, or what kubectl prints with -o yaml or -o json")
	}

	var problem error
	manifest := newObject(node, "", &problem)
	// A kind in the wrong case is better read than passed over in silence.
	kind, apiVersion := strings.ToLower(manifest.text("kind")), manifest.text("apiVersion")
	if kind == "" {
		kind = impliedKind
	}
	_, hasItems := manifest.fields["items"]
	itemKind, _, isList := strings.Cut(kind, "list")
	switch {
	case problem != nil:
	case kind == "":
		return errors.New(`not a Kubernetes object: it has no "kind"`)
	case isList && hasItems:
		if items := manifest.list("items"); problem == nil {
			return in.readItems(items, itemKind, depth)
		}
	case kind == "secret" && (apiVersion == "" || apiVersion == "v1"):
		in.readSecret(manifest)
	case kind == "application" && (apiVersion == "" || strings.HasPrefix(apiVersion, "argoproj.io/")):
		in.readApplication(manifest)
	case kind == "sealedsecret":
		in.noteGenerator(manifest, manifest.object("spec").object("template"))
	case kind == "externalsecret":
		in.noteGenerator(manifest, manifest.object("spec").object("target").object("template"))
	}
	return problem
}

func (in *Inventory) readItems(items []*yaml.Node, kind string, depth int) error {
	if depth == maxListDepth {
		return fmt.Errorf("lists are nested more than %d deep: flatten them", maxListDepth)
	}
	for i, item := range items {
		if err := in.readManifest(item, kind, depth+1); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

func registersCluster(metadata object) bool {
	return secretTypeLabel+"="+metadata.object("labels").text(secretTypeLabel) == SecretSelector
}

// noteGenerator records an object from which an operator will make a cluster's Secret.
func (in *Inventory) noteGenerator(manifest, template object) {
	if metadata := manifest.object("metadata"); registersCluster(metadata) || registersCluster(template.object("metadata")) {
		in.generators = append(in.generators, fmt.Sprintf("%s %q", manifest.text("kind"), metadata.text("name")))
	}
}

func (in *Inventory) readSecret(manifest object) {
	metadata := manifest.object("metadata")
	if !registersCluster(metadata) {
		return
	}
	secret := Secret{
		Namespace:   metadata.text("namespace"),
		Name:        objectName(metadata, len(in.secrets)),
		UID:         metadata.text("uid"),
		Annotations: map[string]string{skipAnnotation: metadata.object("annotations").text(skipAnnotation)},
		Data:        make(map[string][]byte),
	}
	data := manifest.object("data")
	for _, key := range data.keys() {
		value, err := base64.StdEncoding.DecodeString(data.text(key))
		if err != nil {
			data.fail(fmt.Errorf("%.60q of Secret %q is not base64: encode it, or move it to stringData", "data."+key, secret.Name))
		}
		secret.Data[key] = value
	}
	// As on the API server, stringData wins.
	stringData := manifest.object("stringData")
	for _, key := range stringData.keys() {
		secret.Data[key] = []byte(stringData.text(key))
	}
	in.AddSecret(secret)
}

func (in *Inventory) readApplication(manifest object) {
	metadata, destination := manifest.object("metadata"), manifest.object("spec").object("destination")
	in.AddApplication(Application{
		Namespace:   metadata.text("namespace"),
		Name:        objectName(metadata, len(in.applications)),
		Server:      destination.text("server"),
		ClusterName: destination.text("name"),
	})
}

// objectName keeps apart the objects that the API server has yet to name.
func objectName(metadata object, earlier int) string {
	if name := metadata.text("name"); name != "" {
		return name
	}
	return fmt.Sprintf("%s#%d", metadata.text("generateName"), earlier+1)
}
