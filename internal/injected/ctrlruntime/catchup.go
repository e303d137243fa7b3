package ctrlruntime

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// An unpatched pod starts its informers when it is elected, and so has all that the last leader wrote. A sharded pod's
// have been running, and may be behind. A stranger leaves no marks, so the pod lists what it watches to make them.

// catchUp waits until the informers have the newest version of each object. If they do not in time, it says so.
func (m *member) catchUp() {
	ctx, cancel := context.WithTimeout(context.Background(), m.config.InformerWait)
	defer cancel()
	tap := &m.operator.tap
	marks, err := listMarks(ctx, m.operator.followed, tap.Watched())
	if err == nil {
		err = wait.PollUntilContextCancel(ctx, caches.PollPeriod, true, func(context.Context) (bool, error) { return len(tap.Behind(marks)) == 0, nil })
	}
	if err != nil {
		m.config.Metrics.StartedBehind()
		m.config.Logger.Warn(fmt.Sprintf("this pod starts without being sure that its watches show what the last leader wrote, so it may reconcile old copies of objects; "+
			"check its CPU and its connection to the API server. The watches that are behind: %q. The error: %v", tap.Behind(marks), err))
		return
	}
	time.Sleep(caches.StoreTime)
}

func listMarks(ctx context.Context, config *rest.Config, scopes map[string]url.URL) (caches.Marks, error) {
	marks := caches.Marks{Versions: map[string]uint64{}}
	if len(scopes) == 0 {
		return marks, nil
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return marks, err
	}
	for id, list := range scopes {
		query := list.Query()
		query.Set("limit", "500")
		for more := true; more; {
			list.RawQuery = query.Encode()
			page, err := getPage(ctx, client, list.String())
			if err != nil {
				return marks, err
			}
			for _, item := range page.Items {
				marks.Versions[id] = max(marks.Versions[id], machine.ParseVersion(item.Metadata.ResourceVersion))
			}
			query.Set("continue", page.Metadata.Continue)
			more = page.Metadata.Continue != ""
		}
	}
	return marks, nil
}

type page struct {
	Metadata struct{ Continue string }
	Items    []struct {
		Metadata struct{ ResourceVersion string }
	}
}

func getPage(ctx context.Context, client *http.Client, address string) (p page, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return p, err
	}
	request.Header.Set("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json")
	response, err := client.Do(request)
	if err != nil {
		return p, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return p, fmt.Errorf("listing %s: %s", request.URL.Path, response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&p)
	return p, err
}
