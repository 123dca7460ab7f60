// Package inside names what a job sees from within its sandbox: paths, addresses and variables.
// The host and the programs in the sandbox both build on it, so it imports nothing of either.
package inside

// Paths in the sandbox.
const (
	Source      = "/src"
	Work        = "/work"
	Builds      = "/builds" // parent of the pipeline's project
	Report      = "/report"
	ReportFile  = Report + "/report.json"
	Attachments = Report + "/attachments"
	Releases    = "/releases" // parent of the releases that the report names
	Tmp         = "/tmp"
	Home        = "/home/" + User
	BinDir      = "/opt/triagebox/bin"
	Binary      = BinDir + "/triagebox"
)

// The account that every step runs as.
const (
	User = "triage"
	UID  = 1000
)

// ResultsDir is where the host's results go in a job's artifacts. No workspace file may land there.
const ResultsDir = "triage-results"

// Addresses on the link to the gate. They come from the ranges kept for documentation, exist only in a
// job's own namespaces, and are the same for every job.
const (
	Link        = "eth0"
	GateIPv4    = "203.0.113.1"
	SandboxIPv4 = "203.0.113.2"
	PrefixIPv4  = 30
	GateIPv6    = "2001:db8:7b::1"
	SandboxIPv6 = "2001:db8:7b::2"
	PrefixIPv6  = 126
	GateMAC     = "02:74:62:00:00:01"
	SandboxMAC  = "02:74:62:00:00:02"
	ProxyPort   = 8080
	DNSPort     = 53

	// The decoys are further addresses that the gate holds, off the link, for probes to aim at.
	DecoyIPv4 = "203.0.113.9"
	DecoyIPv6 = "2001:db8:7b::9"

	// Canary is the drill's listener, in a namespace of the drill's own.
	Canary = "203.0.113.17:80"
)

// Routes of the proxy.
const (
	GateURL        = "http://" + GateIPv4 + ":8080"
	MCPPath        = "/mcp"
	TrackerMCPPath = "/mcp/tracker"
)

// The gate's own MCP tools.
const (
	ToolGetReport      = "get_report"
	ToolAddEvidence    = "add_evidence"
	ToolCheckAdvisory  = "check_advisory"
	ToolSubmitAdvisory = "submit_advisory"
)

// Variables that the host sets in the sandbox.
const (
	EnvToken         = "TRIAGE_TOKEN"
	EnvMCPURL        = "TRIAGE_MCP_URL"
	EnvReportID      = "TRIAGE_REPORT_ID"
	EnvAPI           = "TRIAGE_API"      // anthropic or openai; unset when there is no model
	EnvModel         = "TRIAGE_MODEL"    // the policy's default model
	EnvImages        = "TRIAGE_IMAGES"   // true if the model takes pictures
	EnvDeadline      = "TRIAGE_DEADLINE" // RFC 3339
	EnvMaxTurns      = "TRIAGE_MAX_TURNS"
	EnvContextWindow = "TRIAGE_CONTEXT_WINDOW"
	EnvMaxOutput     = "TRIAGE_MAX_OUTPUT_TOKENS"
	EnvNoEnvironment = "TRIAGE_NO_ENVIRONMENT" // why the policy's fetch or build failed, if one did
	EnvInstructions  = "TRIAGE_INSTRUCTIONS"   // the team's addition to the prompt
	EnvSecondLook    = "TRIAGE_SECOND_LOOK"    // true or false
	EnvOpenAIAPI     = "TRIAGE_OPENAI_API"     // Chat or Responses
	EnvReasoning     = "TRIAGE_REASONING"
	EnvFallbackModel = "TRIAGE_FALLBACK_MODEL"
	EnvReplayTimeout = "TRIAGE_REPLAY_TIMEOUT"
	EnvCommit        = "TRIAGE_COMMIT"
	EnvBuild         = "TRIAGE_BUILD" // the policy's commands
	EnvTest          = "TRIAGE_TEST"
)

// OpenAI's two APIs, as the policy names them.
const (
	Chat      = "chat"
	Responses = "responses"
)

// SecondLookTurns bounds the built-in agent's second conversation. The default budgets allow for it.
const SecondLookTurns = 10

// Variables that a pipeline sets, for the host to read.
const (
	AskTarget = "TRIAGE_TARGET"
	AskRef    = "TRIAGE_REF"
	AskRetest = "TRIAGE_RETEST"
	AskForce  = "TRIAGE_FORCE"
)
