package expression

import "gitlab.com/gitlab-org/moa/value"

const Sensitive = 1

type Input struct {
	Key   string
	Value value.Value
}

type Evaluator struct {
	Eval func(string, any) (value.Value, error)
}

func NewEvaluator(value.Value) (*Evaluator, error) { return nil, nil }
