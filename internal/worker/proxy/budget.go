package proxy

import (
	"context"
	"fmt"
	"sync"

	"triagebox/internal/audit"
	"triagebox/internal/policy"
)

// minOutput is the shortest reply worth asking for, and the lowest limit that the Responses API takes.
const minOutput = 16

// cost is the most that a call can use.
type cost struct {
	bytes, input int64
	// output is for each of the replies.
	output, replies int64
}

func (c cost) tokens() int64 { return c.input + c.output*c.replies }

// budget holds a grant to the policy. A call reserves its worst case before it is sent, so the limits
// hold however many calls are in flight and however they end.
type budget struct {
	policy *policy.Inference
	slots  chan struct{}

	mu       sync.Mutex
	spent    Totals
	reserved int64
	// settled is closed and replaced whenever a reservation ends.
	settled chan struct{}
}

func newBudget(p *policy.Inference) *budget {
	if p == nil {
		p = &policy.Inference{}
	}
	return &budget{policy: p, slots: make(chan struct{}, p.MaxParallel), settled: make(chan struct{})}
}

// enter waits for a place among the parallel calls.
func (b *budget) enter(ctx context.Context) (leave func(), d *denial) {
	select {
	case b.slots <- struct{}{}:
		return sync.OnceFunc(func() { <-b.slots }), nil
	case <-ctx.Done():
		return nil, busy(fmt.Sprintf("%d calls are in flight, which is the policy's inference.max_parallel", b.policy.MaxParallel))
	}
}

// reserve grants the cost, or one with less output. It waits while calls in flight hold what it needs,
// since they nearly always use less than they reserved.
func (b *budget) reserve(ctx context.Context, want cost) (cost, *denial) {
	for {
		b.mu.Lock()
		granted, d := afford(b.policy, b.spent, want)
		fits := d == nil && (granted.tokens() == 0 || granted.tokens() <= b.policy.TokenBudget-b.spent.Usage.Total()-b.reserved)
		if fits {
			b.spent.Requests++
			b.spent.BytesSent += granted.bytes
			b.reserved += granted.tokens()
		}
		settled := b.settled
		b.mu.Unlock()
		if fits || d != nil {
			return granted, d
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return cost{}, busy("calls in flight have reserved the rest of the policy's inference.token_budget")
		}
	}
}

// afford decides what a call may use, given what has been spent for good.
func afford(p *policy.Inference, spent Totals, want cost) (cost, *denial) {
	left := max(p.TokenBudget-spent.Usage.Total(), 0)
	least := want.input + min(want.output, minOutput)*want.replies
	switch {
	case spent.Requests >= p.RequestBudget:
		return cost{}, overBudget(fmt.Sprintf(
			"the job's request budget of %d is spent. The runner's admin can raise inference.request_budget in the policy", p.RequestBudget))
	case want.bytes > int64(p.ByteBudget)-spent.BytesSent:
		return cost{}, overBudget(fmt.Sprintf(
			"the job's byte budget of %s has %d bytes left, and this request has %d. The runner's admin can raise inference.byte_budget in the policy",
			p.ByteBudget, int64(p.ByteBudget)-spent.BytesSent, want.bytes))
	case least > left:
		return cost{}, overBudget(fmt.Sprintf(
			"the job's token budget of %d has %d left, and this request must reserve %d. The runner's admin can raise inference.token_budget in the policy",
			p.TokenBudget, left, least))
	}
	want.output = min(want.output, (left-want.input)/want.replies)
	return want, nil
}

// settle swaps a reservation for what the call used.
func (b *budget) settle(granted cost, sent int64, used audit.Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reserved -= granted.tokens()
	b.spent.BytesSent -= granted.bytes - sent
	total := &b.spent.Usage
	total.Input += used.Input
	total.Output += used.Output
	total.CacheRead += used.CacheRead
	total.CacheWrite += used.CacheWrite
	total.Estimated = total.Estimated || used.Estimated
	close(b.settled)
	b.settled = make(chan struct{})
}

func (b *budget) totals() Totals {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spent
}

// cancel gives back the reservation of a call that was never sent.
func (b *budget) cancel(granted cost) {
	b.mu.Lock()
	b.spent.Requests--
	b.mu.Unlock()
	b.settle(granted, 0, audit.Usage{})
}
