package job

import (
	"errors"
	"strings"
	"testing"

	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

func TestChooseTarget(t *testing.T) {
	api, web := policy.Target{Name: "api", Label: "about::api"}, policy.Target{Name: "web", Label: "about::web"}
	fallback, plain := policy.Target{Name: "rest", Default: true}, policy.Target{Name: "only"}
	for name, c := range map[string]struct {
		targets       []policy.Target
		wish, earlier string
		labels        []string
		want, refuse  string
	}{
		"no targets":                {},
		"a wish without targets":    {wish: "api", refuse: "no [[targets]]"},
		"the only target":           {targets: []policy.Target{plain}, want: "only"},
		"a wish beats a label":      {targets: []policy.Target{api, web}, wish: "web", want: "web"},
		"a label beats a default":   {targets: []policy.Target{fallback, api}, labels: []string{"about::api"}, want: "api"},
		"an earlier wish sticks":    {targets: []policy.Target{api, web}, earlier: "web", labels: []string{"about::api"}, want: "web"},
		"unless its target is gone": {targets: []policy.Target{api, web}, earlier: "old", labels: []string{"about::api"}, want: "api"},
		"the default":               {targets: []policy.Target{api, fallback}, labels: []string{"bug"}, want: "rest"},
		"two labels":                {targets: []policy.Target{api, web}, labels: []string{"about::web", "about::api"}, refuse: "both api and web"},
		"nothing picks":             {targets: []policy.Target{api}, labels: []string{}, refuse: "TRIAGE_TARGET"},
	} {
		got, err := ChooseTarget(&policy.Policy{Targets: c.targets}, Description{Target: c.wish}, func() (tracker.Hints, error) {
			if c.labels == nil {
				return tracker.Hints{}, errors.New("the tracker was asked without need")
			}
			return tracker.Hints{Labels: c.labels, Target: c.earlier}, nil
		})
		if got.Name != c.want || (err == nil) != (c.refuse == "") || err != nil && !strings.Contains(err.Error(), c.refuse) {
			t.Errorf("%s: got %q, %v", name, got.Name, err)
		}
	}
}
