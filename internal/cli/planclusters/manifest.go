package planclusters

import "github.com/everyshard/everyshard/internal/cli/clustersecret"

// The types in this file are the parts of Kubernetes objects that are read.

// manifest is an object of any kind, or a list of them.
type manifest struct {
	Kind       text   `json:"kind" yaml:"kind"`
	APIVersion text   `json:"apiVersion" yaml:"apiVersion"`
	Items      *value `json:"items" yaml:"items"`
	Metadata   *value `json:"metadata" yaml:"metadata"`
	Spec       *value `json:"spec" yaml:"spec"`
	Data       *value `json:"data" yaml:"data"`
	StringData *value `json:"stringData" yaml:"stringData"`
	// Server is in what argocd cluster list prints, which has no kind.
	Server *value `json:"server" yaml:"server"`
}

// The next three are views of the metadata.
type (
	identity struct {
		Namespace    text `json:"namespace" yaml:"namespace"`
		Name         text `json:"name" yaml:"name"`
		GenerateName text `json:"generateName" yaml:"generateName"`
	}
	labelled struct {
		Labels struct {
			SecretType text `json:"argocd.argoproj.io/secret-type" yaml:"argocd.argoproj.io/secret-type"`
		} `json:"labels" yaml:"labels"`
	}
	secretMetadata struct {
		UID         text `json:"uid" yaml:"uid"`
		Annotations struct {
			SkipReconcile text `json:"argocd.argoproj.io/skip-reconcile" yaml:"argocd.argoproj.io/skip-reconcile"`
			Weight        text `json:"everyshard/weight" yaml:"everyshard/weight"`
			Split         text `json:"everyshard/split" yaml:"everyshard/split"`
		} `json:"annotations" yaml:"annotations"`
	}
)

func (l labelled) registersCluster() bool { return l.Labels.SecretType == "cluster" }

type applicationSpec struct {
	Destination struct {
		Server text `json:"server" yaml:"server"`
		Name   text `json:"name" yaml:"name"`
	} `json:"destination" yaml:"destination"`
	SourceHydrator clustersecret.Hydrator[text] `json:"sourceHydrator" yaml:"sourceHydrator"`
}

// generatorSpec is the spec of a SealedSecret, which has Template, or of an ExternalSecret, which has Target.
type generatorSpec struct {
	Template secretTemplate `json:"template" yaml:"template"`
	Target   struct {
		Template secretTemplate `json:"template" yaml:"template"`
	} `json:"target" yaml:"target"`
}

type secretTemplate struct {
	Metadata labelled `json:"metadata" yaml:"metadata"`
}

// argoSettings is the data of the ConfigMap argocd-cm.
type argoSettings struct {
	InClusterEnabled text `json:"cluster.inClusterEnabled" yaml:"cluster.inClusterEnabled"`
}
