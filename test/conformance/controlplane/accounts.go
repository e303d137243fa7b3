package controlplane

import (
	"context"
	"fmt"
	"os"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// ServiceAccountConfig returns a client configuration that authenticates as a ServiceAccount,
// which is created if it is missing. It may do only what RBAC grants it.
func (c *ControlPlane) ServiceAccountConfig(ctx context.Context, namespace, name string) (*rest.Config, error) {
	return c.accountConfig(ctx, namespace, name, nil)
}

// PodConfig is ServiceAccountConfig for a pod's account, with a token that names the pod, as a kubelet's does.
func (c *ControlPlane) PodConfig(ctx context.Context, pod *corev1.Pod) (*rest.Config, error) {
	if pod.Spec.ServiceAccountName == "" {
		// No admission plugin has filled it in, and a token can name only a pod of its own account.
		return c.ServiceAccountConfig(ctx, pod.Namespace, "default")
	}
	return c.accountConfig(ctx, pod.Namespace, pod.Spec.ServiceAccountName,
		&authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID})
}

func (c *ControlPlane) accountConfig(ctx context.Context, namespace, name string, boundTo *authenticationv1.BoundObjectReference) (*rest.Config, error) {
	accounts := c.client.CoreV1().ServiceAccounts(namespace)
	_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("creating ServiceAccount %s/%s: %w", namespace, name, err)
	}
	const day = 24 * 60 * 60
	token, err := accounts.CreateToken(ctx, name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(day)), BoundObjectRef: boundTo},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("requesting a token for ServiceAccount %s/%s: %w", namespace, name, err)
	}
	config := c.Config()
	config.BearerToken = token.Status.Token
	return config, nil
}

// ServiceAccountKubeconfig is ServiceAccountConfig as a file, whose path it returns.
func (c *ControlPlane) ServiceAccountKubeconfig(ctx context.Context, namespace, name string) (string, error) {
	config, err := c.ServiceAccountConfig(ctx, namespace, name)
	if err != nil {
		return "", err
	}
	f, err := os.CreateTemp(c.group.Dir(), "*.kubeconfig")
	if err != nil {
		return "", err
	}
	defer f.Close()
	return f.Name(), WriteKubeconfig(f.Name(), config, namespace)
}

// WriteKubeconfig writes the host, CAData and bearer token of config as a kubeconfig
// whose current context is in namespace.
func WriteKubeconfig(path string, config *rest.Config, namespace string) error {
	const name = "local"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}
