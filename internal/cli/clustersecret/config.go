package clustersecret

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
)

// config has the types that Argo CD decodes a Secret's config into. It too uses
// encoding/json, so it passes over other fields and matches names in any case.
type config struct {
	Username           string `json:"username"`
	Password           string `json:"password"`
	BearerToken        string `json:"bearerToken"`
	ProxyURL           string `json:"proxyUrl"`
	DisableCompression bool   `json:"disableCompression"`
	TLS                struct {
		Insecure   bool   `json:"insecure"`
		ServerName string `json:"serverName"`
		CertData   []byte `json:"certData"`
		KeyData    []byte `json:"keyData"`
		CAData     []byte `json:"caData"`
	} `json:"tlsClientConfig"`
	AWS struct {
		ClusterName string `json:"clusterName"`
		RoleARN     string `json:"roleARN"`
		Profile     string `json:"profile"`
	} `json:"awsAuthConfig"`
	Exec struct {
		Command            string            `json:"command"`
		Args               []string          `json:"args"`
		Env                map[string]string `json:"env"`
		APIVersion         string            `json:"apiVersion"`
		InstallHint        string            `json:"installHint"`
		ProvideClusterInfo bool              `json:"provideClusterInfo"`
	} `json:"execProviderConfig"`
}

// CheckConfig returns why Argo CD rejects the Secret's config, and with it the
// whole cluster, or nil. The error quotes no value.
func (s Secret) CheckConfig() error {
	if len(s.Data["config"]) == 0 {
		return nil
	}
	var mismatch *json.UnmarshalTypeError
	switch err := json.Unmarshal(s.Data["config"], new(config)); {
	case err == nil:
		return nil
	case errors.As(err, new(base64.CorruptInputError)):
		return errors.New(`its "config" has a certData, keyData or caData that is not base64`)
	case errors.As(err, &mismatch) && mismatch.Field != "":
		return fmt.Errorf(`its "config" has a value of the wrong type in %s`, mismatch.Field)
	}
	return errors.New(`its "config" is not a JSON object`)
}
