package startup

import _ "unsafe" // for go:linkname

// initialised is the last state of the runtime's initTask, whose first field each variable below names.
const initialised = 2

// A costlyPackage is one that allocates tens of kilobytes when it is initialised.
type costlyPackage struct {
	library library
	path    string
	state   *uint32
}

func costly() []costlyPackage {
	return []costlyPackage{
		{gitLab, "gitlab.com/gitlab-org/api/client-go/v2", &gitLabClient},
		{modelSDKs, "github.com/anthropics/anthropic-sdk-go/v2", &anthropic},
		{modelSDKs, "github.com/openai/openai-go/v3", &openAI},
		{modelSDKs, "github.com/openai/openai-go/v3/live", &openAILive},
		{modelSDKs, "github.com/openai/openai-go/v3/responses", &openAIResponses},
		{documents, "github.com/ledongthuc/pdf", &pdf},
		{documents, "github.com/ulikunitz/xz", &xz},
		{images, "github.com/opencontainers/go-digest", &digest},
		{images, "github.com/google/go-containerregistry/pkg/name", &imageName},
		{schemas, "github.com/google/jsonschema-go/jsonschema", &jsonSchema},
		{schemas, "github.com/modelcontextprotocol/go-sdk/mcp", &mcp},
		{dns, "github.com/miekg/dns", &dnsMessages},
	}
}

//go:linkname gitLabClient gitlab.com/gitlab-org/api/client-go/v2..inittask
var gitLabClient uint32

//go:linkname anthropic github.com/anthropics/anthropic-sdk-go/v2..inittask
var anthropic uint32

//go:linkname openAI github.com/openai/openai-go/v3..inittask
var openAI uint32

//go:linkname openAILive github.com/openai/openai-go/v3/live..inittask
var openAILive uint32

//go:linkname openAIResponses github.com/openai/openai-go/v3/responses..inittask
var openAIResponses uint32

//go:linkname pdf github.com/ledongthuc/pdf..inittask
var pdf uint32

//go:linkname xz github.com/ulikunitz/xz..inittask
var xz uint32

//go:linkname digest github.com/opencontainers/go-digest..inittask
var digest uint32

//go:linkname imageName github.com/google/go-containerregistry/pkg/name..inittask
var imageName uint32

//go:linkname jsonSchema github.com/google/jsonschema-go/jsonschema..inittask
var jsonSchema uint32

//go:linkname mcp github.com/modelcontextprotocol/go-sdk/mcp..inittask
var mcp uint32

//go:linkname dnsMessages github.com/miekg/dns..inittask
var dnsMessages uint32
