package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	loopback     = "127.0.0.1"
	readyTimeout = 5 * time.Minute
	logTailLines = 15
)

var errPortTaken = errors.New("address already in use")

func (c *ControlPlane) startServers(ctx context.Context, opts Options) error {
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	apiPort := ports[0]
	etcdURL, peerURL := fmt.Sprintf("http://%s:%d", loopback, ports[1]), fmt.Sprintf("http://%s:%d", loopback, ports[2])
	if err := c.writeCredentials(fmt.Sprintf("https://%s:%d", loopback, apiPort)); err != nil {
		return err
	}

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	c.startServer(fail, etcd, []string{
		"--data-dir=etcd", "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls=" + etcdURL, "--advertise-client-urls=" + etcdURL,
		"--listen-peer-urls=" + peerURL, "--initial-advertise-peer-urls=" + peerURL, "--initial-cluster=default=" + peerURL,
	})
	c.startServer(fail, apiServer, append([]string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=" + loopback, "--advertise-address=" + loopback, fmt.Sprint("--secure-port=", apiPort),
		"--tls-cert-file=serving.crt", "--tls-private-key-file=serving.key",
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
		"--disable-admission-plugins=ServiceAccount",
	}, opts.APIServerFlags...))
	if err := c.await(ctx, apiServer, "/readyz"); err != nil {
		return err
	}
	if !c.HasControllerManager() {
		return nil
	}
	c.startServer(fail, controllerManager, append([]string{
		"--kubeconfig=" + c.Kubeconfig(), "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=500", "--kube-api-burst=1000",
		"--controllers=statefulset,deployment,replicaset,garbagecollector,namespace,serviceaccount,clusterrole-aggregation",
	}, opts.ControllerManagerFlags...))
	// It has no port to probe, but this account is its work.
	return c.await(ctx, controllerManager, "/api/v1/namespaces/default/serviceaccounts/default")
}

// writeCredentials writes the servers' keys and the administrator's kubeconfig, and sets the client.
func (c *ControlPlane) writeCredentials(host string) error {
	servingCert, servingKey, err := cert.GenerateSelfSignedCertKey(loopback, nil, []string{"localhost"})
	if err != nil {
		return err
	}
	accountsKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	c.config = &rest.Config{Host: host, BearerToken: rand.Text(), QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: servingCert}}
	if c.client, err = kubernetes.NewForConfig(c.config); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(c.path("serving.crt"), servingCert, 0o600),
		os.WriteFile(c.path("serving.key"), servingKey, 0o600),
		os.WriteFile(c.path("accounts.key"), accountsKey, 0o600),
		os.WriteFile(c.path("tokens.csv"), []byte(c.config.BearerToken+",admin,admin,system:masters\n"), 0o600),
		WriteKubeconfig(c.Kubeconfig(), c.config, ""),
	)
}

// startServer calls fail if the server cannot start, or when it exits.
func (c *ControlPlane) startServer(fail context.CancelCauseFunc, name string, flags []string) {
	log, err := os.Create(c.path(name + ".log"))
	if err != nil {
		fail(err)
		return
	}
	defer log.Close()
	cmd := exec.Command(filepath.Join(c.bin, name), flags...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.group.Dir(), log, log
	exited, err := c.group.Start(cmd)
	if err != nil {
		fail(err)
		return
	}
	go func() {
		<-exited
		tail := c.logTail(name)
		if strings.Contains(tail, errPortTaken.Error()) {
			fail(fmt.Errorf("%s: %w", name, errPortTaken))
		} else {
			fail(fmt.Errorf("%s ended with %v:\n%s", name, cmd.ProcessState, tail))
		}
	}()
}

// await polls a path of the API server until it answers.
func (c *ControlPlane) await(ctx context.Context, server, path string) error {
	deadline := time.Now().Add(readyTimeout)
	for {
		err := c.client.Discovery().RESTClient().Get().AbsPath(path).Timeout(10 * time.Second).Do(ctx).Error()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s is not ready after %v: %w\n%s", server, readyTimeout, err, c.logTail(server))
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (c *ControlPlane) logTail(server string) string {
	log, err := os.ReadFile(c.path(server + ".log"))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

func freePorts(n int) ([]int, error) {
	ports := make([]int, n)
	for i := range ports {
		l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
		if err != nil {
			return nil, err
		}
		defer l.Close() // Held to the end, so that the ports differ.
		ports[i] = l.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}
