package setup

import (
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/podtemplate"
)

// journalAnnotation, on the StatefulSet and not its template, lists the
// variables that enable set, so that disable takes back those and no others.
const journalAnnotation = "everyshard/variables"

type journalEntry struct {
	Container string `json:"container"`
	Name      string `json:"name"`
	// Replaced is the entry that was there before the first enable, if any.
	Replaced *corev1.EnvVar `json:"replaced,omitempty"`
}

func readJournal(set *appsv1.StatefulSet) ([]journalEntry, error) {
	var journal []journalEntry
	if text, ok := set.Annotations[journalAnnotation]; ok {
		if err := json.Unmarshal([]byte(text), &journal); err != nil {
			return nil, fmt.Errorf("annotation %s of StatefulSet %s is damaged (%w): remove it, and any variable that you no longer want", journalAnnotation, set.Name, err)
		}
	}
	return journal, nil
}

func writeJournal(set *appsv1.StatefulSet, journal []journalEntry) error {
	if len(journal) == 0 {
		delete(set.Annotations, journalAnnotation)
		return nil
	}
	text, err := json.Marshal(journal)
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, journalAnnotation, string(text))
	return err
}

// withVariables returns a copy of set with the settings applied, and each change in its journal.
func withVariables(set *appsv1.StatefulSet, settings podtemplate.Settings) (*appsv1.StatefulSet, error) {
	template, err := podtemplate.Apply(&set.Spec.Template, settings)
	if err != nil {
		return nil, fmt.Errorf("%w, with --container", err)
	}
	journal, err := readJournal(set)
	if err != nil {
		return nil, err
	}
	edited := set.DeepCopy()
	edited.Spec.Template = *template
	for i, container := range template.Spec.Containers {
		before := set.Spec.Template.Spec.Containers[i].Env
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

// withoutVariables returns a copy of set in which the named variables are as they were before enable.
func withoutVariables(set *appsv1.StatefulSet, names []string) (*appsv1.StatefulSet, error) {
	journal, err := readJournal(set)
	if err != nil {
		return nil, err
	}
	edited := set.DeepCopy()
	var kept []journalEntry
	for _, entry := range journal {
		if !slices.Contains(names, entry.Name) {
			kept = append(kept, entry)
			continue
		}
		container := workload.Container(&edited.Spec.Template.Spec, entry.Container)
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
