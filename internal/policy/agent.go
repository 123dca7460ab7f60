package policy

import (
	"cmp"
	"strconv"
	"time"

	"triagebox/internal/inside"
)

// Agent tunes the built-in agent and the replay of its reproducer.
type Agent struct {
	MaxTurns      int      `toml:"max_turns"`
	ContextWindow int      `toml:"context_window"`
	Instructions  string   `toml:"instructions"`
	ReplayTimeout Duration `toml:"replay_timeout"`
	SecondLook    bool     `toml:"second_look"`
}

func (a *Agent) complete(c *checker) {
	positive(c, "agent.max_turns", &a.MaxTurns, 60)
	positive(c, "agent.context_window", &a.ContextWindow, 128_000)
	positive(c, "agent.replay_timeout", &a.ReplayTimeout.Duration, 5*time.Minute)
	c.instructions("agent.instructions", a.Instructions)
	a.SecondLook = a.SecondLook || !c.has("agent.second_look")
}

func (c *checker) instructions(key, value string) {
	if len(value) > int(64*KiB) {
		c.fail(key, "is over 64KiB: shorten it")
	}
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
	}
}
