package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strconv"
	"strings"

	"triagebox/internal/policy"
)

// Unlimited stands for a limit that is lifted or can't be read.
const Unlimited = -1

// cpuPeriod is the kernel's default, in microseconds.
const cpuPeriod = 100_000

func (c *Group) setLimits(l policy.Limits) error {
	type setting struct {
		key, dir, file string
		value          int64
	}
	quota := int64(math.Round(l.CPUs * cpuPeriod))
	settings := []setting{
		{"memory", c.memory, "memory.limit_in_bytes", int64(l.Memory)},
		{"swap", c.memory, "memory.memsw.limit_in_bytes", int64(l.Memory + l.Swap)},
		{"cpus", c.cpu, "cpu.cfs_quota_us", quota},
		{"pids", c.pids, "pids.max", l.PIDs},
	}
	if c.Unified {
		settings = []setting{
			{"memory", c.memory, "memory.max", int64(l.Memory)},
			{"swap", c.memory, "memory.swap.max", int64(l.Swap)},
			{"cpus", c.cpu, "cpu.max", quota},
			{"pids", c.pids, "pids.max", l.PIDs},
		}
	}
	for _, s := range settings {
		err := writeControl(s.dir, s.file, strconv.FormatInt(s.value, 10))
		if s.key == "swap" && errors.Is(err, fs.ErrNotExist) {
			if !hostSwaps() {
				continue
			}
			return errors.New("this host has swap that its kernel doesn't account for, so sandbox.swap can't be enforced: boot with swapaccount=1, or run swapoff -a")
		}
		if err != nil {
			return fmt.Errorf("apply sandbox.%s: %w", s.key, err)
		}
	}
	return nil
}

// hostSwaps looks for a line below the heading.
func hostSwaps() bool { return strings.Contains(readControl("/proc", "swaps"), "\n") }

// Limits reads back what setLimits wrote.
func (c *Group) Limits() policy.Limits {
	var memory, swap int64
	var swapText, quota, period string
	if c.Unified {
		swapText = readControl(c.memory, "memory.swap.max")
		memory, swap = parseLimit(readControl(c.memory, "memory.max")), parseLimit(swapText)
		quota, period, _ = strings.Cut(readControl(c.cpu, "cpu.max"), " ")
	} else {
		swapText = readControl(c.memory, "memory.memsw.limit_in_bytes")
		memory = parseLimit(readControl(c.memory, "memory.limit_in_bytes"))
		swap = max(parseLimit(swapText)-max(memory, 0), Unlimited)
		quota, period = readControl(c.cpu, "cpu.cfs_quota_us"), readControl(c.cpu, "cpu.cfs_period_us")
	}
	if swapText == "" && !hostSwaps() {
		swap = 0
	}
	l := policy.Limits{Memory: policy.Size(memory), Swap: policy.Size(swap), CPUs: Unlimited, PIDs: parseLimit(readControl(c.pids, "pids.max"))}
	if q, p := parseLimit(quota), parseLimit(period); q > 0 && p > 0 {
		l.CPUs = float64(q) / float64(p)
	}
	return l
}

// parseLimit knows the kernel's three ways to say "no limit": max, -1 and a number near 2^63.
func parseLimit(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > math.MaxInt64/2 {
		return Unlimited
	}
	return n
}

// Events are a cgroup's running totals.
type Events struct {
	OOMKills, RefusedForks, Periods, Throttled int64
}

// Events reads the totals.
func (c *Group) Events() (Events, error) {
	memoryFile := "memory.oom_control"
	if c.Unified {
		memoryFile = "memory.events"
	}
	memory, cpu := readControl(c.memory, memoryFile), readControl(c.cpu, "cpu.stat")
	if memory == "" {
		return Events{}, fmt.Errorf("the cgroup %s is gone", c.memory)
	}
	// Kernels differ on whether a refused fork is counted where it happened or where the limit is.
	forks := Counter(readControl(c.pids, "pids.events"), "max")
	if c.Unified {
		forks += Counter(readControl(c.Dir(), "pids.events"), "max")
	}
	return Events{Counter(memory, "oom_kill"), forks, Counter(cpu, "nr_periods"), Counter(cpu, "nr_throttled")}, nil
}

// Counter finds a value among lines of "name value".
func Counter(text, name string) int64 {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			return max(parseLimit(strings.TrimSpace(value)), 0)
		}
	}
	return 0
}
