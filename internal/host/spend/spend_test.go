package spend

import (
	"os"
	"strings"
	"testing"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/policy"
	"triagebox/internal/testenv"
)

func account(t *testing.T) Account {
	t.Helper()
	return Account{Job: "a", Started: time.Date(2026, 12, 31, 23, 0, 0, 0, time.UTC), Policy: &policy.Policy{
		StateDir: t.TempDir(), Inference: &policy.Inference{},
		Cost: policy.Cost{Currency: "EUR", MonthlyBudget: 10, WarnAt: 0.8, Prices: []policy.Price{
			{Model: "big", Input: 2, Output: 10, CacheRead: 0.2, CacheWrite: 3}, {Model: "small", Input: 1},
		}},
	}}
}

func charge(t *testing.T, a *Account, model string, u audit.Usage) {
	t.Helper()
	if err := a.Charge(model, u); err != nil {
		t.Fatal(err)
	}
}

func TestAJobPaysEachKindOfTokenAtItsModelsPrice(t *testing.T) {
	a := account(t)
	other := a
	other.Job = "b"
	charge(t, &a, "big", audit.Usage{Input: 100_000, Output: 10_000, CacheRead: 1_000_000, CacheWrite: 50_000})
	charge(t, &other, "big", audit.Usage{Input: 1_000_000})
	charge(t, &a, "small", audit.Usage{Input: 1000, Output: -5_000_000})
	want, crashed := audit.Cost{Amount: 0.651, Currency: "EUR"}, Account{Policy: a.Policy, Job: a.Job, Started: a.Started}
	if got := *crashed.Recorded(); got != want {
		t.Errorf("after a crash, got %+v, want %+v", got, want)
	}
	if err := os.Remove(a.file()); err != nil || *a.Cost() != want { // a running job doesn't read it
		t.Errorf("got %+v, want %+v: %v", a.Cost(), want, err)
	}
	if a.Policy.Cost.Prices = nil; a.Cost() != nil {
		t.Error("a policy without prices gives a cost")
	}
}

func TestAChargeOutlastsAPowerCut(t *testing.T) {
	a := account(t)
	charge(t, &a, "small", audit.Usage{Input: 1})
	testenv.OnDisk(t, a.file())
}

func TestTheBudgetWarnsThenStopsUntilTheNextMonth(t *testing.T) {
	a := account(t)
	for _, step := range []struct {
		millions      int64
		warning, stop string
	}{{7, "", ""}, {1, "spent 8.00 of its monthly budget of 10.00 EUR", ""}, {2, "", "no triage until 1 January"}} {
		charge(t, &a, "small", audit.Usage{Input: step.millions * 1e6})
		f, _ := os.OpenFile(a.file(), os.O_WRONLY|os.O_APPEND, 0)
		_, _ = f.WriteString("\n0.\x00\x00") // torn by a crash
		f.Close()
		warning, err := a.Check()
		if (warning == "") != (step.warning == "") || !strings.Contains(warning, step.warning) ||
			(err == nil) != (step.stop == "") || err != nil && !strings.Contains(err.Error(), step.stop) {
			t.Errorf("%+v: got %q, %v", step, warning, err)
		}
	}
	a.Started = a.Started.Add(time.Hour)
	if warning, err := a.Check(); warning != "" || err != nil {
		t.Errorf("in the next month: %q, %v", warning, err)
	}
}
