package setup

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/podtemplate"
)

// journalAnnotation, on the workload and not its template, lists the
// variables that enable set, so that disable takes back those and no others.
const journalAnnotation = "everyshard/variables"

type journalEntry struct {
	Container string `json:"container"`
	Name      string `json:"name"`
	// Replaced is the entry that was there before the first enable, if any.
	Replaced *corev1.EnvVar `json:"replaced,omitempty"`
}

func readJournal(w *workload.Workload) ([]journalEntry, error) {
	var journal []journalEntry
	if text, ok := w.Annotations[journalAnnotation]; ok {
		if err := json.Unmarshal([]byte(text), &journal); err != nil {
			return nil, fmt.Errorf("annotation %s of %s %s is damaged (%w): remove it, and any variable that you no longer want", journalAnnotation, w.Kind, w.Name, err)
		}
	}
	return journal, nil
}

func writeJournal(w *workload.Workload, journal []journalEntry) error {
	if len(journal) == 0 {
		delete(w.Annotations, journalAnnotation)
		return nil
	}
	text, err := json.Marshal(journal)
	metav1.SetMetaDataAnnotation(w.ObjectMeta, journalAnnotation, string(text))
	return err
}

// editable returns a copy of w with metadata and a template of its own.
func editable(w *workload.Workload) *workload.Workload {
	edited := *w
	edited.ObjectMeta, edited.Template = w.DeepCopy(), w.Template.DeepCopy()
	return &edited
}

// withVariables returns a copy of w with the settings applied, and each change in its journal.
func withVariables(w *workload.Workload, settings podtemplate.Settings) (*workload.Workload, error) {
	template, err := podtemplate.Apply(w.Template, settings)
	if err != nil {
		return nil, fmt.Errorf("%w, with --container", err)
	}
	journal, err := readJournal(w)
	if err != nil {
		return nil, err
	}
	edited := editable(w)
	edited.Template = template
	for i, container := range template.Spec.Containers {
		before := w.Template.Spec.Containers[i].Env
		for j, variable := range container.Env {
			entry := journalEntry{Container: container.Name, Name: variable.Name}
			if j < len(before) {
				entry.Replaced = &before[j]
			}
			known := slices.ContainsFunc(journal, func(e journalEntry) bool { return e.Container == entry.Container && e.Name == entry.Name })
			if known || equality.Semantic.DeepEqual(entry.Replaced, &variable) {
				continue
			}
			journal = append(journal, entry)
			if err := writeJournal(edited, journal); err != nil {
				return nil, err
			}
		}
	}
	return edited, nil
}

// withoutVariables returns a copy of w in which the named variables are as they were before enable.
func withoutVariables(w *workload.Workload, names []string) (*workload.Workload, error) {
	journal, err := readJournal(w)
	if err != nil {
		return nil, err
	}
	edited := editable(w)
	var kept []journalEntry
	for _, entry := range journal {
		if !slices.Contains(names, entry.Name) {
			kept = append(kept, entry)
			continue
		}
		container := workload.Container(&edited.Template.Spec, entry.Container)
		if container == nil {
			continue
		}
		switch i := workload.EntryIndex(container, entry.Name); {
		case i < 0:
		case entry.Replaced != nil:
			container.Env[i] = *entry.Replaced
		default:
			container.Env = slices.Delete(container.Env, i, i+1)
		}
	}
	return edited, writeJournal(edited, kept)
}
