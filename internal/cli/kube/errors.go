package kube

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Explain adds the likely fix to an error from a request. It passes other errors, and nil, through.
func (c *Connection) Explain(err error) error {
	var transport *url.Error
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case errors.As(err, &transport):
		return fmt.Errorf("cannot reach the API server at %s: %w; check --kubeconfig, --context and the network", c.host, transport.Err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server at %s did not accept the credentials: %w; log in again or check --context", c.host, err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; use an account that has this permission", err)
	}
	return err
}

// StatefulSetName returns the name in an argument such as "web" or "statefulset.apps/web".
func StatefulSetName(arg string) (string, error) {
	name := arg
	if kind, rest, ok := strings.Cut(arg, "/"); ok {
		switch strings.TrimSuffix(strings.ToLower(kind), ".apps") {
		case "sts", "statefulset", "statefulsets":
			name = rest
		}
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("%q is not the name of a StatefulSet: give NAME or statefulset/NAME, and the namespace with -n", arg)
	}
	return name, nil
}
