package policyfile

import (
	"time"

	"triagebox/internal/inside"
	"triagebox/internal/policy"
)

func completeAgent(a *policy.Agent, c *checker) {
	positive(c, "agent.max_turns", &a.MaxTurns, 60)
	positive(c, "agent.context_window", &a.ContextWindow, 128_000)
	positive(c, "agent.replay_timeout", &a.ReplayTimeout.Duration, 5*time.Minute)
	c.instructions("agent.instructions", a.Instructions)
	a.SecondLook = a.SecondLook || !c.has("agent.second_look")
	orDefault(&a.OpenAIAPI, inside.Chat)
	c.oneOf("agent.openai_api", a.OpenAIAPI, inside.Chat, inside.Responses)
	if a.Reasoning != "" {
		c.oneOf("agent.reasoning", a.Reasoning, "none", "minimal", "low", "medium", "high", "xhigh", "max")
	}
}

func (c *checker) instructions(key, value string) {
	if len(value) > int(64*policy.KiB) {
		c.fail(key, "is over 64KiB: shorten it")
	}
}
