package job

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"triagebox/internal/durable"
	"triagebox/internal/host/dossier"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/policy"
)

// configDigest names all that a drill's result depends on. The boot's id is part of it, because a reboot
// can change the kernel, its modules and the cgroups.
func (p *planned) configDigest() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	d := p.predicate()
	parts := []string{d.Triagebox, d.PolicyDigest, fmt.Sprint(p.target.Limits), d.Image.Digest, d.Runtime, d.RuntimeVersion, string(boot)}
	if p.policy.Sandbox.Runtime == policy.MicroVM {
		parts = append(parts, sandbox.GuestStamp(p.policy.StateDir))
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

func drillFile(p *policy.Policy, configDigest string) string {
	return filepath.Join(p.StateDir, "drill", strings.TrimPrefix(configDigest, "sha256:")+".json")
}

// drillRecord is the stored result of the last drill of one configuration.
type drillRecord struct {
	Version int           `json:"version"`
	Drill   dossier.Drill `json:"drill"`
}

// lastDrill counts a drill that is too old as not passed.
func lastDrill(p *policy.Policy, configDigest string) dossier.Drill {
	var record drillRecord
	data, err := os.ReadFile(drillFile(p, configDigest))
	if err != nil || json.Unmarshal(data, &record) != nil {
		return dossier.Drill{}
	}
	record.Drill.Passed = record.Drill.Passed && time.Since(record.Drill.Time) <= p.Proof.DrillMaxAge.Duration
	return record.Drill
}

// RecordDrill stores a drill's result for later jobs. A failure replaces an earlier pass.
func RecordDrill(p *policy.Policy, drill *dossier.Predicate) error {
	if drill.ConfigDigest == "" || drill.Outcome == dossier.OutcomeCancelled {
		return nil
	}
	result := dossier.Drill{Passed: drill.Outcome == dossier.OutcomeCompleted, Time: drill.Ended, Job: drill.Job}
	data, err := json.Marshal(drillRecord{Version: 1, Drill: result})
	if err != nil {
		return err
	}
	path := drillFile(p, drill.ConfigDigest)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(path, data, nil)
}
