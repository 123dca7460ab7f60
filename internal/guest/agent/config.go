package agent

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/openai/openai-go/v3"

	"triagebox/internal/inside"
)

const (
	apiAnthropic = "anthropic"
	apiOpenAI    = "openai"
)

type config struct {
	token, mcpURL string
	// api is empty when there is no model.
	api, baseURL, key, model string
	// openAIAPI, reasoning and fallback are the policy's, and may be empty.
	openAIAPI, reasoning, fallback string
	instructions                   string
	maxTurns                       int
	// window counts tokens.
	window int
	// gateOutput is the limit that the gate puts on a request that has none, or 0 if we don't know it.
	gateOutput int
	// commit, build, test and replayTimeout are for the model to know. Each may be empty.
	commit, build, test, replayTimeout, noEnvironment string
	secondLook, images                                bool
	// deadline is zero when there is none.
	deadline               time.Time
	source, work, releases string
	// backoff is the pause before a first retry.
	backoff time.Duration
}

func configure(getenv func(string) string) (config, error) {
	c := config{
		token: getenv(inside.EnvToken), mcpURL: getenv(inside.EnvMCPURL), api: getenv(inside.EnvAPI),
		model: getenv(inside.EnvModel), instructions: getenv(inside.EnvInstructions),
		commit: getenv(inside.EnvCommit), build: getenv(inside.EnvBuild), test: getenv(inside.EnvTest),
		replayTimeout: getenv(inside.EnvReplayTimeout), secondLook: getenv(inside.EnvSecondLook) != "false",
		openAIAPI: getenv(inside.EnvOpenAIAPI), reasoning: getenv(inside.EnvReasoning), fallback: getenv(inside.EnvFallbackModel),
		noEnvironment: getenv(inside.EnvNoEnvironment),
		images:        getenv(inside.EnvImages) == "true", maxTurns: 60, window: 128_000,
		source: inside.Source, work: inside.Work, releases: inside.Releases, backoff: 500 * time.Millisecond,
	}
	if c.token == "" || c.mcpURL == "" {
		return c, fmt.Errorf("%s or %s is not set: the agent runs only inside a job, so start it with `triagebox triage` or from a pipeline's script",
			inside.EnvToken, inside.EnvMCPURL)
	}
	switch c.api {
	case "":
		return c, nil
	case apiAnthropic:
		c.baseURL, c.key, c.model = getenv("ANTHROPIC_BASE_URL"), getenv("ANTHROPIC_AUTH_TOKEN"), cmp.Or(c.model, getenv("ANTHROPIC_MODEL"))
	case apiOpenAI:
		c.baseURL, c.key = getenv("OPENAI_BASE_URL"), getenv("OPENAI_API_KEY")
	default:
		return c, fmt.Errorf("%s is %q: it must be %s, %s or empty", inside.EnvAPI, c.api, apiAnthropic, apiOpenAI)
	}
	c.key = cmp.Or(c.key, c.token)
	if c.baseURL == "" || c.model == "" {
		return c, fmt.Errorf("%s is %s, but %s or the API's base URL is not set: leave the host's variables as they are", inside.EnvAPI, c.api, inside.EnvModel)
	}
	return c, c.readLimits(getenv)
}

func (c *config) readLimits(getenv func(string) string) error {
	for name, limit := range map[string]*int{inside.EnvMaxTurns: &c.maxTurns, inside.EnvContextWindow: &c.window, inside.EnvMaxOutput: &c.gateOutput} {
		if value := getenv(name); value != "" {
			n, err := strconv.Atoi(value)
			if err != nil || n < 1 {
				return fmt.Errorf("%s is %q: it must be a whole number above 0", name, value)
			}
			*limit = n
		}
	}
	if value := getenv(inside.EnvDeadline); value != "" {
		var err error
		if c.deadline, err = time.Parse(time.RFC3339, value); err != nil {
			return fmt.Errorf("%s is %q: it must be an RFC 3339 time", inside.EnvDeadline, value)
		}
	}
	return nil
}

// maxOutput is the most tokens that a reply may have.
func (c config) maxOutput() int { return min(cmp.Or(c.gateOutput, 16_000), max(c.window/4, 1)) }

func (c config) newModel(client *http.Client) model {
	switch {
	case c.api == apiAnthropic:
		return newMessages(c, client)
	case c.openAIAPI == inside.Responses:
		return &responses{client: openai.Client{Options: c.openAIOptions(client)}}
	}
	return newChat(c, client)
}
