package doctor

import (
	"strings"
	"testing"

	"triagebox/internal/testenv"
)

func TestTheCostOfARehearsal(t *testing.T) {
	p := testenv.Policy(t, "version = 1\n[inference]\napi = 'openai'\nurl = 'https://model.example.com/v1'\nmodels = ['m']\n"+
		"[[cost.prices]]\nmodel = 'm'\ninput = 2\noutput = 10")
	for long, want := range map[bool]string{true: "144000 tokens in and 3000 out, which cost about 0.32 USD", false: "2 requests"} {
		if got := rehearsalCost(p, "m", long); !strings.Contains(got, want) {
			t.Errorf("no %q in %q", want, got)
		}
	}
	for address, want := range map[string]bool{p.Inference.URL: true, "http://localhost:11434": false, "http://10.0.0.5/v1": false, "http://[::1]": false} {
		if isHosted(address) != want {
			t.Errorf("%s: hosted is not %v", address, want)
		}
	}
}
