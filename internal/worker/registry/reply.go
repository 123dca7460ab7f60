package registry

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/worker/workermsg"
)

// maxIndex bounds a page of links, which is held whole.
const maxIndex = 128 << 20

var errLeak = forbidden("the registry's reply quotes a credential")

// reply counts what the client gets.
type reply struct {
	http.ResponseWriter
	begun bool
	size  int64
}

func (r *reply) Write(p []byte) (int, error) {
	r.begun, r.size = true, r.size+int64(len(p))
	return r.ResponseWriter.Write(p)
}

// relay passes on a file, or an error's status without its page.
func (p *Proxy) relay(w *reply, from *registry, response *http.Response) error {
	if status := response.StatusCode; status == http.StatusUnauthorized || status == http.StatusForbidden {
		return forbidden("the registry %s answered %d: check its token_file and username in the policy", from.Name, status)
	} else if status != http.StatusOK {
		http.Error(w, fmt.Sprintf("the registry %s answered %d %s", from.Name, status, http.StatusText(status)), max(status, http.StatusBadRequest))
		return nil
	}
	for _, name := range []string{"Content-Type", "Content-Length", "Content-Encoding", "Last-Modified", "Etag"} {
		if value := response.Header.Get(name); p.leaks(value) {
			return errLeak
		} else if value != "" {
			w.Header().Set(name, value)
		}
	}
	body := io.Reader(metered{response.Body, from})
	if kind := w.Header().Get("Content-Type"); from.listsLinks() && (strings.Contains(kind, "json") || strings.Contains(kind, "html")) {
		page, err := io.ReadAll(io.LimitReader(body, maxIndex+1))
		if err != nil {
			return err
		}
		if len(page) > maxIndex {
			return forbidden("the registry's page is over %s", policy.Size(maxIndex))
		}
		w.Header().Del("Content-Length")
		body = strings.NewReader(p.linksToGate(from).Replace(string(page)))
	}
	return p.copyWithoutLeak(w, body)
}

// listsLinks says whether the registry's pages give the addresses of its files.
func (r *registry) listsLinks() bool { return r.Kind == "npm" || r.Kind == "pip" }

func (p *Proxy) linksToGate(from *registry) *strings.Replacer {
	var pairs []string
	for _, r := range slices.SortedStableFunc(slices.Values(p.registries), func(a, b *registry) int { return len(b.URL) - len(a.URL) }) {
		path := workermsg.RegistryPath + r.Name + "/"
		pairs = append(pairs, r.URL+"/", inside.GateURL+path, strings.ReplaceAll(r.URL+"/", "/", `\/`), inside.GateURL+path)
		if r.base.Host == from.base.Host {
			pairs = append(pairs, `href="`+r.base.EscapedPath()+"/", `href="`+path)
		}
	}
	return strings.NewReplacer(pairs...)
}

// metered charges a registry's budget.
type metered struct {
	io.Reader
	from *registry
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if m.from.spent.Add(int64(n)) > int64(m.from.ByteBudget) {
		return 0, m.from.overBudget()
	}
	return n, err
}

func (p *Proxy) leaks(text string) bool { return p.credentials.Hide(text) != text }

// copyWithoutLeak holds back as many bytes as a credential has, so that none passes in two pieces.
func (p *Proxy) copyWithoutLeak(w io.Writer, body io.Reader) error {
	longest := 0
	for _, forms := range p.credentials.Spellings {
		for _, form := range forms {
			longest = max(longest, form.Size)
		}
	}
	buffer := make([]byte, longest+64<<10)
	for held := 0; ; {
		n, err := body.Read(buffer[held:])
		data, ended := buffer[:held+n], errors.Is(err, io.EOF)
		switch held = min(len(data), longest); {
		case p.leaks(string(data)):
			return errLeak
		case ended:
			held = 0
		case err != nil:
			return err
		}
		if len(data) > held {
			if _, err := w.Write(data[:len(data)-held]); err != nil {
				return nil //nolint:nilerr // a client may leave
			}
		}
		if copy(buffer, data[len(data)-held:]); ended {
			return nil
		}
	}
}
