package planclusters

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/sharding"
)

const (
	// maxListDepth bounds Lists inside Lists.
	maxListDepth = 8

	giveKubectl = "give what this prints: kubectl get secrets,applications,configmaps -n argocd -o json"
)

// Read adds the cluster Secrets, Applications and argocd-cm in a YAML or JSON file, and
// passes over other objects. An error names the file and the document, and quotes no value.
func (in *Inventory) Read(name string, r io.Reader) error { return in.read(name, r, true) }

// read is more lenient with a file that is not named, but found in a directory or by a pattern.
func (in *Inventory) read(name string, r io.Reader, named bool) error {
	text, err := readText(r, MaxInput)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	number, empty, warned := 0, true, ""
	for root, err := range documents(text) {
		number++
		empty = empty && root == nil && err == nil
		if err != nil {
			err = unknownKind{err}
		} else if err = in.readManifest(root, "", 0); err == nil || named && errors.Is(err, errKustomization) {
			continue
		}
		switch warning := passOver(text, err); {
		case named || warning == "":
			return fmt.Errorf("%s: document %d: %w", name, number, err)
		case warning != warned:
			warned = warning
			in.passedOver = append(in.passedOver, fmt.Sprintf("%s is passed over, in whole or in part: document %d: %s", name, number, warning))
		}
	}
	if empty && named {
		return fmt.Errorf("%s is empty: %s", name, giveKubectl)
	}
	return nil
}

// readManifest reads one object or list. The items of a list such as a SecretList have an implied kind.
func (in *Inventory) readManifest(v *value, impliedKind string, depth int) error {
	switch {
	case v == nil:
		return nil
	case v.isList():
		return in.readItems(v, nil, "", depth)
	case !v.isMapping():
		return noObject("not a Kubernetes object")
	}
	m, err := decode[manifest](v, "")
	if err != nil {
		return unknownKind{err}
	}
	// A kind in the wrong case is better read than passed over in silence.
	kind := cmp.Or(strings.ToLower(string(m.Kind)), impliedKind)
	itemKind, _, isList := strings.Cut(kind, "list")
	core := m.APIVersion == "" || m.APIVersion == "v1"
	switch {
	case kind == "":
		return withoutKind(m)
	case strings.HasPrefix(string(m.APIVersion), "kustomize.config.k8s.io/") || kind == "kustomization" && m.APIVersion == "":
		return errKustomization
	case strings.ContainsFunc(kind, func(r rune) bool { return r > unicode.MaxASCII }):
		return errors.New(`its "kind" has a character that is not ASCII, such as a full-width letter: type it again`)
	case isList:
		return in.readItems(m.Items, v.items, itemKind, depth)
	case kind == "secret" && core:
		return in.readSecret(m)
	case kind == "configmap" && core:
		return in.readConfigMap(m)
	case kind == "application" && (m.APIVersion == "" || strings.HasPrefix(string(m.APIVersion), "argoproj.io/")):
		return in.readApplication(m)
	case kind == "sealedsecret" || kind == "externalsecret":
		return in.readGenerator(m)
	}
	// Other kinds may hold anything. One with the label is a misspelt Secret, or stands for a Secret.
	if labels, _ := decode[labelled](m.Metadata, "metadata"); labels.registersCluster() {
		in.addGenerator(m)
	}
	return nil
}

func withoutKind(m manifest) error {
	switch labels, _ := decode[labelled](m.Metadata, "metadata"); {
	case labels.registersCluster():
		return errors.New(`it has the label of a cluster's Secret, and no "kind": add "kind: Secret"`)
	case m.Server != nil:
		return noObject("this looks like the output of argocd cluster list, which lacks the UIDs that place clusters")
	}
	return noObject(`not a Kubernetes object: it has no "kind"`)
}

// readItems reads a list, which is nil if its items were cut out. It goes on past an item that is no object, since that error may be passed over.
func (in *Inventory) readItems(list *value, items iter.Seq2[*value, error], kind string, depth int) error {
	if items == nil {
		decoded, err := decode[[]*value](list, "items")
		if err != nil {
			return err
		}
		items = each(decoded)
	}
	var stray error
	number := 0
	for item, err := range items {
		if number++; depth == maxListDepth {
			return fmt.Errorf("lists are nested more than %d deep: flatten them", maxListDepth)
		}
		if err == nil {
			err = in.readManifest(item, kind, depth+1)
		}
		if err == nil || errors.Is(err, errKustomization) {
			continue
		}
		if err = fmt.Errorf("item %d: %w", number, err); !errors.As(err, new(noObject)) {
			return err
		}
		stray = cmp.Or(stray, err)
	}
	return stray
}

func (in *Inventory) readSecret(m manifest) error {
	labels, err := decode[labelled](m.Metadata, "metadata")
	if err != nil {
		return err
	}
	id, idErr := decode[identity](m.Metadata, "metadata")
	if !labels.registersCluster() {
		if hasClusterKeys(m.Data) || hasClusterKeys(m.StringData) {
			in.passedOver = append(in.passedOver, fmt.Sprintf("Secret %q has a server and a config, and is passed over for lack of the label %s", id.Name, clustersecret.Selector))
		}
		return nil
	}
	metadata, metadataErr := decode[secretMetadata](m.Metadata, "metadata")
	if err := cmp.Or(idErr, metadataErr); err != nil {
		return err
	}
	secret := clustersecret.Secret{
		Namespace: string(id.Namespace), Name: id.name(len(in.secrets)), UID: string(metadata.UID),
		SkipReconcile: string(metadata.Annotations.SkipReconcile), Data: make(map[string][]byte),
		Weight: string(metadata.Annotations.Weight), Split: string(metadata.Annotations.Split),
	}
	// As on the API server, stringData wins.
	if err := cmp.Or(
		readData(secret.Data, m.Data, "data", base64.StdEncoding.DecodeString),
		readData(secret.Data, m.StringData, "stringData", func(s string) ([]byte, error) { return []byte(s), nil }),
	); err != nil {
		return fmt.Errorf("Secret %q: %w", secret.Name, err) //nolint:staticcheck // Secret is the name of a kind.
	}
	in.addSecret(secret)
	return nil
}

func hasClusterKeys(data *value) bool {
	entries, _ := decode[map[string]*value](data, "") // What cannot be read belongs to some other Secret.
	return entries["server"] != nil && entries["config"] != nil
}

func readData(data map[string][]byte, v *value, field string, toBytes func(string) ([]byte, error)) error {
	entries, err := decode[map[string]*value](v, field)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		entry, err := decode[text](entries[key], field+"."+key)
		// Encrypted credentials have no bearing on the shards.
		if err != nil && (!errors.Is(err, errEncrypted) || key == "name" || key == "server" || key == "shard") {
			return err
		}
		if data[key], err = toBytes(string(entry)); err != nil {
			return fmt.Errorf("%.60q is not base64: encode it, or move it to stringData", field+"."+key)
		}
	}
	return nil
}

func (in *Inventory) readConfigMap(m manifest) error {
	// One whose name cannot be read is some other ConfigMap.
	id, _ := decode[identity](m.Metadata, "metadata")
	if id.Name != clustersecret.SettingsName {
		return nil
	}
	settings, err := decode[argoSettings](m.Data, "data")
	if err != nil {
		return err
	}
	// Argo CD compares with this one spelling.
	in.inClusterDisabled, in.settingsNamespace = settings.InClusterEnabled == "false", string(id.Namespace)
	return nil
}

func (in *Inventory) readApplication(m manifest) error {
	id, idErr := decode[identity](m.Metadata, "metadata")
	spec, specErr := decode[applicationSpec](m.Spec, "spec")
	if err := cmp.Or(idErr, specErr); err != nil {
		return err
	}
	in.addApplication(sharding.App{
		Namespace: string(id.Namespace), Name: id.name(len(in.applications)),
		Server: string(spec.Destination.Server), ClusterName: string(spec.Destination.Name), HydratesTo: spec.SourceHydrator.Target(),
	})
	return nil
}

// readGenerator records an object from which an operator will make a cluster's Secret.
func (in *Inventory) readGenerator(m manifest) error {
	labels, labelsErr := decode[labelled](m.Metadata, "metadata")
	spec, specErr := decode[generatorSpec](m.Spec, "spec")
	if !slices.ContainsFunc([]labelled{labels, spec.Template.Metadata, spec.Target.Template.Metadata}, labelled.registersCluster) {
		return cmp.Or(labelsErr, specErr)
	}
	in.addGenerator(m)
	return nil
}

func (in *Inventory) addGenerator(m manifest) {
	id, _ := decode[identity](m.Metadata, "metadata") // The name is only for a warning.
	in.generators = append(in.generators, fmt.Sprintf("%s %q", m.Kind, id.Name))
}

// name keeps apart the objects that the API server has yet to name.
func (id identity) name(earlier int) string {
	return cmp.Or(string(id.Name), fmt.Sprintf("%s#%d", id.GenerateName, earlier+1))
}
