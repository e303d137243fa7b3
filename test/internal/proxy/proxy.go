// Package proxy stands between pods and the test's own API server, on loopback, to record their
// requests and to inject faults.
package proxy

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// Fault handles a request in the API server's place. It may pass it on to server.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Proxy has one address, with a path for each pod.
type Proxy struct {
	server   *httptest.Server
	upstream http.Handler

	mu       sync.Mutex
	pods     map[string]*link
	requests []Request
	// initial is the fault of a pod for which none has been set.
	initial Fault
}

// Request is one that a pod has made, whatever became of it. It has no body.
type Request struct {
	*http.Request
	Pod  string
	Time time.Time
}

// link is one pod's connection under one fault. Changing the fault breaks the requests in flight.
type link struct {
	fault  Fault
	broken context.Context
	sever  context.CancelFunc
}

// New starts a proxy to the API server of config. Requests keep their own credentials.
func New(config *rest.Config) (*Proxy, error) {
	target, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(config))
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0) // Broken requests are the point.
	p := &Proxy{pods: map[string]*link{}, upstream: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
	}}
	mux := http.NewServeMux()
	mux.HandleFunc("/{pod}/", p.serve)
	p.server = httptest.NewUnstartedServer(mux)
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	return p, nil
}

// Close stops the proxy.
func (p *Proxy) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
}

// Route is the kubelet's option of that name.
func (p *Proxy) Route(pod string, direct *rest.Config) (*rest.Config, error) {
	routed := rest.CopyConfig(direct)
	routed.Host = p.server.URL + "/" + pod
	routed.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return routed, nil
}

// Requests returns those after since that match, oldest first.
func (p *Proxy) Requests(since time.Time, match func(*http.Request) bool) (requests []Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.requests {
		if r.Time.After(since) && match(r.Request) {
			requests = append(requests, r)
		}
	}
	return requests
}

// Set puts a fault, or none, on the pods' connections, and breaks their requests in flight.
func (p *Proxy) Set(fault Fault, pods ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pod := range pods {
		if old := p.pods[pod]; old != nil {
			old.sever()
		}
		p.pods[pod] = newLink(fault)
	}
}

// SetForNewPods puts a fault, or none, on the pods that have yet to make a request.
func (p *Proxy) SetForNewPods(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.initial = fault
}

func newLink(fault Fault) *link {
	broken, sever := context.WithCancel(context.Background())
	return &link{fault, broken, sever}
}

// receive records a request, and returns the link that it goes by.
func (p *Proxy) receive(pod string, r *http.Request) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, Request{&http.Request{Method: r.Method, URL: r.URL}, pod, time.Now()})
	if p.pods[pod] == nil {
		p.pods[pod] = newLink(p.initial)
	}
	return p.pods[pod]
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	pod := r.PathValue("pod")
	link := p.receive(pod, r)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(link.broken, cancel)()
	r = r.Clone(ctx)
	r.URL.Path, r.URL.RawPath = r.URL.Path[len("/"+pod):], ""
	if link.fault == nil {
		p.upstream.ServeHTTP(w, r)
	} else {
		link.fault(w, r, p.upstream)
	}
}
