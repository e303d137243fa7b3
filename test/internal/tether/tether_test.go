package tether_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/everyshard/everyshard/test/internal/tether"
)

const parentRole = "TETHER_TEST_PARENT"

func TestKilledParentLeavesNothing(t *testing.T) {
	if os.Getenv(parentRole) != "" {
		beParent(t)
	}
	output, input, err := os.Pipe()
	must(t, err)
	defer output.Close()
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env, parent.Stdout = append(os.Environ(), parentRole+"=1"), input
	must(t, parent.Start())
	must(t, input.Close())
	must(t, output.SetReadDeadline(time.Now().Add(time.Minute)))
	line, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)
	dir := strings.TrimSpace(line)
	_, err = os.Stat(dir)
	must(t, err)

	must(t, parent.Process.Kill())
	_ = parent.Wait()
	// The children share the parent's output, so it ends only when they all have.
	if _, err := io.ReadAll(output); err != nil {
		t.Fatal("a child outlived its parent:", err)
	}
	if wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, err := os.Stat(dir)
		return os.IsNotExist(err), nil
	}) != nil {
		t.Errorf("%s outlived its parent", dir)
	}
}

// beParent starts a running child and a frozen one, and waits to be killed.
func beParent(t *testing.T) {
	group, err := tether.New("tether-test-")
	must(t, err)
	for _, signal := range []os.Signal{syscall.SIGCONT, syscall.SIGSTOP} {
		child := exec.Command("sleep", "300")
		child.Stdout = os.Stdout
		_, err := group.Start(child)
		must(t, err)
		must(t, child.Process.Signal(signal))
	}
	fmt.Println(group.Dir())
	time.Sleep(5 * time.Minute)
	t.Fatal("the parent was not killed:", group.Close())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
