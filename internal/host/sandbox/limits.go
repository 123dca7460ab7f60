package sandbox

import (
	"fmt"
	"slices"

	"triagebox/internal/policy"
)

// Limit is a limit that a step ran into.
type Limit struct {
	// Key is the policy's key in [sandbox]: "memory", "pids", "disk", "inodes" or "cpus".
	Key string
	// Message tells the job's owner what happened and which key raises the limit.
	Message string
}

const (
	limitMemory = "memory"
	limitPIDs   = "pids"
	limitDisk   = "disk"
	limitInodes = "inodes"
	limitCPUs   = "cpus"
)

// unlimited stands for a limit that is lifted or can't be read.
const unlimited = -1

func describeLimits(keys []string, l policy.Limits) []Limit {
	var hit []Limit
	for _, limit := range []Limit{
		{limitMemory, fmt.Sprintf("a process was killed at the memory limit of %s, which written files count towards", l.Memory)},
		{limitPIDs, fmt.Sprintf("the job reached its limit of %d processes and threads", l.PIDs)},
		{limitDisk, fmt.Sprintf("the job filled its %s of disk", l.Disk)},
		{limitInodes, fmt.Sprintf("the job reached its limit of %d files and directories", l.Inodes)},
		{limitCPUs, fmt.Sprintf("the job was slowed by its limit of %g CPUs", l.CPUs)},
	} {
		if slices.Contains(keys, limit.Key) {
			limit.Message += ": raise sandbox." + limit.Key + " in the policy"
			hit = append(hit, limit)
		}
	}
	return hit
}

// stoppedByLimit says whether the step ran into a limit that can end a whole sandbox.
func (r Result) stoppedByLimit() bool {
	return slices.ContainsFunc(r.Limits, func(l Limit) bool { return l.Key == limitMemory || l.Key == limitPIDs })
}

// events are a cgroup's running totals.
type events struct {
	oomKills, refusedForks, periods, throttled int64
}

// since names the limits that were hit between two readings.
func (e events) since(before events) []string {
	var keys []string
	if e.oomKills > before.oomKills {
		keys = append(keys, limitMemory)
	}
	if e.refusedForks > before.refusedForks {
		keys = append(keys, limitPIDs)
	}
	// A short burst isn't worth a message.
	if throttled := e.throttled - before.throttled; throttled >= 3 && throttled*4 >= e.periods-before.periods {
		keys = append(keys, limitCPUs)
	}
	return keys
}
