package job

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"triagebox/internal/dossier"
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

// DrillFile holds the DrillRecord of a configuration.
func DrillFile(p *policy.Policy, configDigest string) string {
	return filepath.Join(p.StateDir, "drill", strings.TrimPrefix(configDigest, "sha256:")+".json")
}

// DrillRecord is the stored result of the last drill of one configuration.
type DrillRecord struct {
	Version int           `json:"version"`
	Drill   dossier.Drill `json:"drill"`
}

// lastDrill counts a drill that is too old as not passed.
func lastDrill(p *policy.Policy, configDigest string) dossier.Drill {
	var record DrillRecord
	data, err := os.ReadFile(DrillFile(p, configDigest))
	if err != nil || json.Unmarshal(data, &record) != nil {
		return dossier.Drill{}
	}
	record.Drill.Passed = record.Drill.Passed && time.Since(record.Drill.Time) <= p.Proof.DrillMaxAge.Duration
	return record.Drill
}
