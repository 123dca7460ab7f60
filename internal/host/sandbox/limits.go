package sandbox

import (
	"fmt"
	"slices"

	"triagebox/internal/cgroup"
	"triagebox/internal/policy"
	"triagebox/internal/tmpfs"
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

// reached says which limits a step ran into.
type reached struct {
	memory, pids, cpus bool
	storage            tmpfs.Full
}

// add takes in what a cgroup counted between two readings.
func (r reached) add(before, after cgroup.Events) reached {
	r.memory = r.memory || after.OOMKills > before.OOMKills
	r.pids = r.pids || after.RefusedForks > before.RefusedForks
	throttled := after.Throttled - before.Throttled
	r.cpus = throttled >= 3 && throttled*4 >= after.Periods-before.Periods // a short burst isn't worth a message
	return r
}

func (r reached) describe(l policy.Limits) (hit []Limit) {
	add := func(reached bool, key, format string, limit any) {
		if reached {
			hit = append(hit, Limit{key, fmt.Sprintf(format, limit) + ": raise sandbox." + key + " in the policy"})
		}
	}
	add(r.memory, limitMemory, "a process was killed at the memory limit of %s, which written files count towards", l.Memory)
	add(r.pids, limitPIDs, "the job reached its limit of %d processes and threads", l.PIDs)
	add(r.storage.Disk, limitDisk, "the job filled its %s of disk", l.Disk)
	add(r.storage.Inodes, limitInodes, "the job reached its limit of %d files and directories", l.Inodes)
	add(r.cpus, limitCPUs, "the job was slowed by its limit of %g CPUs", l.CPUs)
	return hit
}

// stoppedByLimit says whether the step ran into a limit that can end a whole sandbox.
func (r Result) stoppedByLimit() bool {
	return slices.ContainsFunc(r.Limits, func(l Limit) bool { return l.Key == limitMemory || l.Key == limitPIDs })
}
