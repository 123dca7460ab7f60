package policy

import (
	"cmp"
	"strconv"

	"triagebox/internal/inside"
)

// Agent tunes the built-in agent and the replay of its reproducer.
type Agent struct {
	MaxTurns      int      `toml:"max_turns"`
	ContextWindow int      `toml:"context_window"`
	Instructions  string   `toml:"instructions"`
	ReplayTimeout Duration `toml:"replay_timeout"`
	SecondLook    bool     `toml:"second_look"`
	// OpenAIAPI picks one of OpenAI's two APIs.
	OpenAIAPI string `toml:"openai_api"`
	// Reasoning is the effort to ask for. When it is empty, none is named.
	Reasoning string `toml:"reasoning"`
	// FallbackModel takes over when a provider refuses the work.
	FallbackModel string `toml:"fallback_model"`
}

// AgentVariables tells an agent its settings, as NAME=VALUE. The policy must have a model.
func (p *Policy) AgentVariables(t Target) []string {
	a := p.Agent
	return []string{
		inside.EnvMaxTurns + "=" + strconv.Itoa(a.MaxTurns),
		inside.EnvContextWindow + "=" + strconv.Itoa(a.ContextWindow),
		inside.EnvMaxOutput + "=" + strconv.FormatInt(p.Inference.MaxOutputTokens, 10),
		inside.EnvInstructions + "=" + cmp.Or(t.Instructions, a.Instructions),
		inside.EnvReplayTimeout + "=" + a.ReplayTimeout.String(),
		inside.EnvSecondLook + "=" + strconv.FormatBool(a.SecondLook),
		inside.EnvOpenAIAPI + "=" + a.OpenAIAPI,
		inside.EnvReasoning + "=" + a.Reasoning,
		inside.EnvFallbackModel + "=" + a.FallbackModel,
	}
}
