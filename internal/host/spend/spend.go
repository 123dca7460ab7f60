// Package spend prices model calls, and keeps each month's sum against the host's budget.
package spend

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/durable"
	"triagebox/internal/policy"
)

// Account is a job's part of the month in which it started.
type Account struct {
	Policy  *policy.Policy
	Job     string
	Started time.Time
	// Spent is the sum of this value's charges.
	Spent float64
}

// Of is what tokens cost at a price.
func Of(u audit.Usage, p policy.Price) float64 {
	tokens := func(n int64) float64 { return float64(max(n, 0)) / 1e6 }
	return tokens(u.Input)*p.Input + tokens(u.Output)*p.Output + tokens(u.CacheRead)*p.CacheRead + tokens(u.CacheWrite)*p.CacheWrite
}

// file has a line for each call, so that running jobs count, and crashed ones too.
func (a Account) file() string {
	return filepath.Join(a.Policy.StateDir, "spend", a.Started.UTC().Format("2006-01"))
}

// Charge adds one call of a model, and returns once that is on disk.
func (a *Account) Charge(model string, u audit.Usage) error {
	amount := Of(u, a.Policy.Cost.PriceOf(model))
	if amount == 0 {
		return nil
	}
	a.Spent += amount
	_ = os.MkdirAll(filepath.Dir(a.file()), 0o700) // the open says why
	f, err := os.OpenFile(a.file(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = fmt.Fprintf(f, "\n%.9f %s", amount, a.Job) // the break comes first, so a torn line spoils no other
		err = errors.Join(err, f.Close(), durable.Sync(filepath.Dir(f.Name()), filepath.Base(f.Name()), ".", ".."))
	}
	if err != nil {
		return fmt.Errorf("can't record what the model cost: %w; free some space under state_dir", err)
	}
	return nil
}

func (a Account) sums() (job, month float64, err error) {
	data, err := os.ReadFile(a.file())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, 0, fmt.Errorf("can't read what this month has cost: %w", err)
	}
	for line := range strings.SplitSeq(string(data), "\n") {
		number, name, _ := strings.Cut(line, " ")
		amount, _ := strconv.ParseFloat(number, 64)
		if month += amount; name == a.Job {
			job += amount
		}
	}
	return job, math.Round(month*1e6) / 1e6, nil
}

// Cost is the job's so far. It is nil if the policy has no prices.
func (a Account) Cost() *audit.Cost {
	if len(a.Policy.Cost.Prices) == 0 {
		return nil
	}
	return &audit.Cost{Amount: math.Round(a.Spent*1e6) / 1e6, Currency: a.Policy.Cost.Currency}
}

// Recorded is Cost for a job that crashed, from the month's file. It is also nil if that can't be read.
func (a Account) Recorded() *audit.Cost {
	var err error
	if a.Spent, _, err = a.sums(); err != nil {
		return nil
	}
	return a.Cost()
}

// Check fails once the month's budget is spent, and warns before that.
func (a Account) Check() (warning string, err error) {
	c := a.Policy.Cost
	if c.MonthlyBudget == 0 || a.Policy.Inference == nil {
		return "", nil
	}
	_, month, err := a.sums()
	year, number, _ := a.Started.UTC().Date()
	next := time.Date(year, number+1, 1, 0, 0, 0, 0, time.UTC).Format("2 January")
	spent := fmt.Sprintf("this host has spent %.2f of its monthly budget of %.2f %s", month, c.MonthlyBudget, c.Currency)
	switch {
	case err != nil:
		return "", err
	case month >= c.MonthlyBudget:
		return "", fmt.Errorf("%s, so it starts no triage until %s: raise cost.monthly_budget in the policy, and trigger the report again", spent, next)
	case month >= c.WarnAt*c.MonthlyBudget:
		return fmt.Sprintf("%s, and will start no triage beyond it until %s", spent, next), nil
	}
	return "", nil
}
