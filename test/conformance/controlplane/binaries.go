package controlplane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	kubernetesVersion = "1.34.3"
	envtestVersion    = "1.34.x"
	envtestModule     = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.24.1"

	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
)

// ErrUnavailable means that the servers are not installed and could not be downloaded.
var ErrUnavailable = errors.New("etcd and kube-apiserver are unavailable")

// findBinaries returns the directory of the servers, downloading them if it must.
func findBinaries(ctx context.Context, progress io.Writer) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if !hasServers(dir) {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS=%q does not hold both %s and %s: correct it, or unset it to have them downloaded", dir, etcd, apiServer)
		}
		return filepath.Abs(dir)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w: %w; set KUBEBUILDER_ASSETS to their directory", ErrUnavailable, err)
	}
	prefix := filepath.Join(cache, "k8s-"+kubernetesVersion)
	bin := filepath.Join(prefix, "bin")
	if hasServers(bin) {
		return bin, nil
	}

	// go test runs packages in parallel: one process downloads while the others wait.
	lock, err := lockFile(prefix + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if hasServers(bin) {
		return bin, nil
	}
	condaErr := installFromCondaForge(ctx, prefix, progress)
	if condaErr == nil {
		return bin, nil
	}
	fmt.Fprintf(progress, "conda-forge: %v\n", condaErr)
	bin, envtestErr := installFromEnvtest(ctx, progress)
	if envtestErr == nil {
		return bin, nil
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	return "", fmt.Errorf("%w: install micromamba, or set KUBEBUILDER_ASSETS to their directory\nconda-forge: %w\nsetup-envtest: %w",
		ErrUnavailable, condaErr, envtestErr)
}

func hasBinary(dir, name string) bool {
	path, err := filepath.Abs(filepath.Join(dir, name))
	if err == nil {
		_, err = exec.LookPath(path)
	}
	return err == nil
}

func hasServers(dir string) bool { return hasBinary(dir, etcd) && hasBinary(dir, apiServer) }

func lockFile(path string) (io.Closer, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err != nil {
		f.Close()
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return f, nil
}

// installFromCondaForge installs beside prefix and renames, so that prefix is complete or absent.
func installFromCondaForge(ctx context.Context, prefix string, progress io.Writer) error {
	for _, tool := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(tool); err != nil {
			continue
		}
		fmt.Fprintf(progress, "Downloading Kubernetes %s and etcd from conda-forge with %s, once, into %s\n", kubernetesVersion, tool, prefix)
		partial := prefix + ".partial"
		if err := os.RemoveAll(partial); err != nil {
			return err
		}
		defer os.RemoveAll(partial)
		if _, err := output(ctx, tool, "create", "--yes", "--quiet", "--prefix", partial, "--override-channels", "--channel", "conda-forge",
			"kubernetes-server="+kubernetesVersion, "kubernetes-client="+kubernetesVersion, etcd); err != nil {
			return err
		}
		if !hasServers(filepath.Join(partial, "bin")) {
			return fmt.Errorf("the packages for this platform lack %s or %s", etcd, apiServer)
		}
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		return os.Rename(partial, prefix)
	}
	return errors.New("none of micromamba, mamba and conda is on PATH")
}

func installFromEnvtest(ctx context.Context, progress io.Writer) (string, error) {
	fmt.Fprintf(progress, "Getting Kubernetes %s and etcd with setup-envtest\n", envtestVersion)
	tool, args := "setup-envtest", []string{"use", envtestVersion, "--print", "path"}
	if _, err := exec.LookPath(tool); err != nil {
		tool, args = "go", append([]string{"run", envtestModule}, args...)
	}
	dir, err := output(ctx, tool, args...)
	if err != nil {
		return "", err
	}
	if !hasServers(dir) {
		return "", fmt.Errorf("%q does not hold both %s and %s", dir, etcd, apiServer)
	}
	return dir, nil
}

func output(ctx context.Context, tool string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}
