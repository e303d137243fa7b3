package kube

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

func TestServerTimeIsTheDateOfTheLastAnswer(t *testing.T) {
	want := time.Date(2001, time.February, 3, 4, 5, 6, 0, time.UTC)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Date", want.Format(http.TimeFormat)) }))
	defer server.Close()
	cmd := &cobra.Command{}
	flags := AddFlags(cmd)
	if err := cmd.ParseFlags([]string{"--kubeconfig", os.DevNull, "--server", server.URL}); err != nil {
		t.Fatal(err)
	}
	conn, err := flags.Connect()
	if err != nil {
		t.Fatal(err)
	}
	if err := conn.Client.Discovery().RESTClient().Get().Do(t.Context()).Error(); err != nil {
		t.Fatal(err)
	}
	if got := conn.ServerTime(); !got.Equal(want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
