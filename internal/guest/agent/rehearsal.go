package agent

import (
	"context"
	"errors"
	"net/http"
	"slices"
)

// ErrNoCall says that a model answered a rehearsal, but not as the agent needs.
var ErrNoCall = errors.New("it answered, but made no valid tool call")

// Rehearsal is one request as a job's agent would send it, to find out whether a model can serve.
type Rehearsal struct {
	API, Model string
	// GateURL and Token are those of a proxy, and MaxOutput is its limit on a reply.
	GateURL, Token    string
	Window, MaxOutput int
}

// Run asks the model to call a tool. It doesn't force the call: the agent never does, and a server can
// support the one without the other. The error is a *Refusal if the server said no.
func (r Rehearsal) Run(ctx context.Context) error {
	c := config{api: r.API, model: r.Model, baseURL: r.GateURL, key: r.Token, window: r.Window, gateOutput: r.MaxOutput}
	if c.api == apiOpenAI {
		c.baseURL += "/v1"
	}
	type arguments struct {
		Word string `json:"word"`
	}
	confirm := local("confirm", "Confirms that you can call tools.", `"word":{"type":"string"}`, `"word"`,
		func(_ context.Context, a arguments) (string, error) { return a.Word, nil })
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	reply, err := c.newModel(client).ask(ctx, &conversation{
		system: "This is a test of your tools.", tools: []tool{confirm}, first: `Call the tool confirm with the word "ready". Do nothing else.`,
	})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(reply.calls, func(made call) bool {
		word, _ := confirm.run(ctx, made.arguments) // wrong arguments give no word
		return made.name == confirm.name && word.text != ""
	}) {
		return ErrNoCall
	}
	return nil
}
