package mcpclient

import (
	"encoding/json"
	"net/url"
	"path"
	"strings"

	"triagebox/internal/secret"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Result is the data in a tool's reply. Metadata and links to further resources are left out.
type Result struct {
	Text []string
	// Structured is JSON, or nil.
	Structured json.RawMessage
	Files      []File
	IsError    bool
}

// File is an image or other binary content of a reply.
type File struct {
	Name, MIMEType string
	Data           []byte
}

func newResult(reply *mcp.CallToolResult, scrub func(string) string) (*Result, error) {
	result := &Result{IsError: reply.IsError}
	attach := func(name, mimeType string, data []byte) {
		result.Files = append(result.Files, File{scrub(name), scrub(mimeType), []byte(scrub(string(data)))})
	}
	for _, content := range reply.Content {
		switch c := content.(type) {
		case *mcp.TextContent:
			result.Text = append(result.Text, scrub(c.Text))
		case *mcp.ImageContent:
			attach("image."+path.Base(scrub(c.MIMEType)), c.MIMEType, c.Data)
		case *mcp.EmbeddedResource:
			if c.Resource != nil && len(c.Resource.Blob) > 0 {
				attach(path.Base(scrub(c.Resource.URI)), c.Resource.MIMEType, c.Resource.Blob)
			} else if c.Resource != nil {
				result.Text = append(result.Text, scrub(c.Resource.Text))
			}
		}
	}
	var err error
	if reply.StructuredContent != nil {
		result.Structured, err = json.Marshal(MapStrings(reply.StructuredContent, scrub))
	}
	return result, err
}

// minSecretInURL keeps values such as "?v=2" from being removed from every reply.
const minSecretInURL = 16

// scrubber removes the credential in the forms in which servers echo it. A scoped URL can be a
// credential too, so long values in its query go as well, unless they are named as ids.
func scrubber(s Server) func(string) string {
	secrets := []string{s.Token}
	if u, err := url.Parse(s.URL); err == nil {
		for name, values := range u.Query() {
			for _, value := range values {
				if len(value) >= minSecretInURL && !strings.HasSuffix(strings.ToLower(name), "id") {
					secrets = append(secrets, value)
				}
			}
		}
	}
	return secret.NewSet(1, secrets...).Hide
}
