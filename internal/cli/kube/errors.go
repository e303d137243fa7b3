package kube

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
