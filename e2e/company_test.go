package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/e2e/testmcp"
	"triagebox/e2e/testmodel"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/testenv"
)

const proxyLogin = "runner:proxy-password-0123"

// company is a site whose host resolves no names. Only the outbound proxy knows where the servers are,
// and each of them asks for a client certificate.
type company struct {
	*site
	model  *testmodel.Server
	search *testmcp.Search
	// servers maps what the proxy is asked for to a loopback address.
	servers map[string]string
	// traffic has a line for each request that reached a server, and strayed one for each that followed the environment.
	traffic, strayed *output
}

func newCompany(t *testing.T, api string, caFor func(table string) *companyCA) *company {
	t.Helper()
	c := &company{
		site: newSite(t), model: testmodel.Start(t), search: testmcp.NewSearch(t, testmcp.Options{}),
		servers: map[string]string{}, traffic: newOutput(), strayed: newOutput(),
	}
	c.configure(c.model.Policy(api), c.search.Policy())
	backendCAs := x509.NewCertPool()
	for _, name := range []string{"gitlab", "mcp"} {
		file, _ := c.table(name)["ca_file"].(string)
		data, err := os.ReadFile(file)
		must(t, err)
		backendCAs.AppendCertsFromPEM(data)
		delete(c.table(name), "ca_file")
	}
	for _, name := range []string{"gitlab", "inference", "mcp"} {
		c.moveBehindProxy(name, caFor(name), &http.Transport{TLSClientConfig: &tls.Config{RootCAs: backendCAs}})
	}
	c.forgetNames()
	c.misleadEnvironment()
	return c
}

// table returns a table of the policy, or the first of an array of tables.
func (c *company) table(name string) table {
	value := c.settings[name]
	if list, ok := value.([]any); ok {
		value = list[0]
	}
	found, _ := value.(table)
	return found
}

func (c *company) listen(handler http.Handler, config *tls.Config) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if server.TLS = config; config != nil {
		server.StartTLS()
	} else {
		server.Start()
	}
	c.t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server
}

// moveBehindProxy serves a table's upstream as https://TABLE.company.test.
func (c *company) moveBehindProxy(name string, ca *companyCA, transport http.RoundTripper) {
	backend, err := url.Parse(fmt.Sprint(c.table(name)["url"]))
	must(c.t, err)
	hostname, clients := name+".company.test", x509.NewCertPool()
	clients.AddCert(ca.root.Leaf)
	front := c.listen(&httputil.ReverseProxy{Transport: transport, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		fmt.Fprintln(c.traffic, r.In.Method, hostname+r.In.URL.Path, r.In.Header)
		r.SetURL(&url.URL{Scheme: backend.Scheme, Host: backend.Host})
	}}, &tls.Config{
		Certificates: []tls.Certificate{ca.issue(c.t, x509.Certificate{Subject: pkix.Name{CommonName: hostname}, DNSNames: []string{hostname}})},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: clients,
	})
	c.servers[hostname+":443"] = front.Listener.Addr().String()
	c.table(name)["url"] = "https://" + hostname + backend.Path
}

// startProxy returns the proxy's address with its login. With a CA, the proxy itself speaks TLS.
func (c *company) startProxy(ca *companyCA) string {
	var config *tls.Config
	if ca != nil {
		config = &tls.Config{Certificates: []tls.Certificate{ca.issue(c.t, x509.Certificate{
			Subject: pkix.Name{CommonName: "proxy"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		})}}
	}
	return strings.Replace(c.listen(http.HandlerFunc(c.tunnel), config).URL, "://", "://"+proxyLogin+"@", 1)
}

func (c *company) tunnel(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(proxyLogin)) {
		w.Header().Set("Proxy-Authenticate", `Basic realm="company"`)
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	address, known := c.servers[r.Host]
	if r.Method != http.MethodConnect || !known {
		c.t.Errorf("the proxy was asked for %s %s", r.Method, r.Host)
		w.WriteHeader(http.StatusForbidden)
		return
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(server, buffered); server.Close() }()
	_, _ = io.Copy(client, server)
}

// forgetNames runs the binary without DNS, so that even a client that ignored the proxy would send no query.
func (c *company) forgetNames() {
	nsswitch := c.file("nsswitch.conf", "hosts: files\n")
	must(c.t, os.Chmod(nsswitch, 0o644))
	c.binary = c.file("without-dns", "#!/bin/sh\nexec "+guestmsg.Quote(testenv.Program(c.t, "unshare"), "--mount", "sh", "-c",
		`mount --bind "$0" /etc/nsswitch.conf && exec "$@"`, nsswitch, c.binary)+` "$@"`+"\n")
	must(c.t, os.Chmod(c.binary, 0o700))
}

// misleadEnvironment sets what stock clients obey, all of it pointing at a server that nothing may call.
func (c *company) misleadEnvironment() {
	decoy := c.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(c.strayed, r.Method, r.RequestURI)
		w.WriteHeader(http.StatusForbidden)
	}), nil)
	address := strings.Replace(decoy.URL, "://", "://ambient@", 1)
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"} {
		c.env = append(c.env, name+"="+address)
	}
	for _, name := range []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_MODEL", "OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"} {
		c.env = append(c.env, name+"=ambient-value")
	}
	c.env = append(c.env, "ANTHROPIC_CUSTOM_HEADERS=X-Extra: ambient-value")
}

// runWholeJob uses every upstream in every way, and returns the headers of the model's first request.
func (c *company) runWholeJob(secrets ...string) http.Header {
	t := c.t
	t.Helper()
	c.model.Script(
		testmodel.Use("get_report", nil),
		testmodel.Use("search__find", table{"query": "Join"}),
		testmodel.Use("search__bookmark", table{"text": "Join"}),
		testmodel.Use("submit_advisory", table{"verdict": "needs_review", "confidence": "low", "summary": "Seen from behind the proxy."}),
	)
	c.issue.Comment("The request: " + c.reports.Upload("request.txt", []byte("an attached request")))
	build := c.gl.Job(c.app)
	build.SetArtifacts(map[string]string{"built.txt": "an earlier job's file"})
	job := c.job("env; cat built.txt; grep -rh attached /report", "triagebox agent")
	job.dependencies = []*testgitlab.Job{build}
	o := job.run()
	o.expect(t, success, "an earlier job's file", "an attached request", "advisory posted")

	requests := c.model.Requests()
	if len(requests) != 4 {
		t.Fatalf("the model received %+v", requests)
	}
	contains(t, requests[2].LastResult().Text, "find ran with")
	contains(t, fmt.Sprint(c.search.Called()), "[find bookmark]")
	contains(t, c.notes(), "Seen from behind the proxy")
	contains(t, job.results().advisory().Commit, c.commit)

	traffic := c.traffic.String()
	contains(t, traffic, "POST gitlab.company.test/gitlab/team/app.git/git-upload-pack", "POST inference.company.test/", "POST mcp.company.test/mcp",
		fmt.Sprintf("GET gitlab.company.test/gitlab/api/v4/jobs/%d/artifacts", build.ID),
		fmt.Sprintf("POST gitlab.company.test/gitlab/api/v4/jobs/%d/artifacts", job.api.ID))
	if direct := len(c.gl.Requests()) + len(requests) + len(c.search.Requests()) - strings.Count(traffic, "\n"); direct > 0 {
		t.Errorf("%d requests went around the proxy", direct)
	}
	if strayed := c.strayed.String(); strayed != "" {
		t.Errorf("these followed the host's environment:\n%s", strayed)
	}
	lacks(t, traffic, "ambient", "Proxy-Authorization")
	lacks(t, o.log+c.notes()+fmt.Sprint(job.api.Files()), append(secrets, "ambient", "proxy-password", "PRIVATE KEY", c.search.Token)...)
	return requests[0].Header
}

func TestOneNetworkTableServesEveryUpstream(t *testing.T) {
	t.Parallel()
	const key = "provider-key-0123456789"
	ca := newCompanyCA(t)
	c := newCompany(t, "anthropic", func(string) *companyCA { return ca })
	c.settings["network"] = ca.connection(c.host, savedOnWindows)
	c.env = append(c.env, "NO_PROXY=*", "no_proxy=*")
	c.configure(fmt.Sprintf("network.proxy = %q\n[inference]\nauth_header = \"api-key\"\nkey_file = %q", c.startProxy(ca), c.file("model.key", key)))

	header := c.runWholeJob(key)
	if header.Get("Api-Key") != key || header.Get("X-Api-Key")+header.Get("Authorization") != "" {
		t.Errorf("the model received %v", header)
	}
}

func TestEachUpstreamHasItsOwnCAAndTheModelNoKey(t *testing.T) {
	t.Parallel()
	cas := map[string]*companyCA{"gitlab": newCompanyCA(t), "inference": newCompanyCA(t), "mcp": newCompanyCA(t)}
	c := newCompany(t, "openai", func(name string) *companyCA { return cas[name] })
	for name, ca := range cas {
		merge(c.table(name), ca.connection(c.host, savedAsPEM))
	}
	c.configure(fmt.Sprintf("network.proxy = %q", c.startProxy(nil)))

	if header := c.runWholeJob(); header.Get("Authorization")+header.Get("X-Api-Key") != "" {
		t.Errorf("a keyless model received %v", header)
	}
}

func TestAWrongCompanySettingIsNamed(t *testing.T) {
	t.Parallel()
	for key, spoil := range map[string]func(network table){
		"ca_file":          func(network table) { delete(network, "ca_file") },
		"client_cert_file": func(network table) { delete(network, "client_cert_file"); delete(network, "client_key_file") },
		"proxy": func(network table) {
			network["proxy"] = strings.Replace(fmt.Sprint(network["proxy"]), "password-0123", "password-4567", 1)
		},
	} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			ca := newCompanyCA(t)
			c := newCompany(t, "anthropic", func(string) *companyCA { return ca })
			network := ca.connection(c.host, savedAsPEM)
			network["proxy"] = c.startProxy(nil)
			spoil(network)
			c.settings["network"] = network
			c.configure(`tracker.retry_for = "1ms"`)

			o := c.job("true").run()
			o.expect(t, systemFailure, key)
			lacks(t, o.log, "proxy-password")
			if reached := c.traffic.String() + c.strayed.String(); reached != "" {
				t.Errorf("these got through:\n%s", reached)
			}
		})
	}
}
