package isolation

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"triagebox/internal/courier/judgemsg"
	"triagebox/internal/durable"
	"triagebox/internal/guest/probemsg"
)

const markersVersion = 1

// markerRecord is the file that says which sandbox of one configuration last left its markers.
type markerRecord struct {
	path, job, boot string
	places          int
}

func newMarkerRecord(s Subject, boot string, writable []string) markerRecord {
	configuration := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", s.Config.Runtime, s.Config.RuntimePath, s.Spec.Image.Digest, writable))
	return markerRecord{filepath.Join(s.Config.StateDir, "markers", fmt.Sprintf("%x.json", configuration[:16])), s.Config.Name, boot, len(writable)}
}

// read returns the zero value if there are no markers to rely on.
func (r markerRecord) read() (m judgemsg.Markers) {
	if json.Unmarshal([]byte(contents(r.path)), &m) != nil || m.Version != markersVersion || m.Boot != r.boot {
		return judgemsg.Markers{}
	}
	return m
}

// write records the markers in a probe's report, if it left them all. Jobs may race: any one's record is true.
func (r markerRecord) write(report probemsg.Report) (m judgemsg.Markers, err error) {
	if len(report.Writes) != r.places || slices.ContainsFunc(report.Writes, func(o probemsg.Outcome) bool { return !o.Succeeded }) {
		return m, nil
	}
	m = judgemsg.Markers{Version: markersVersion, Job: r.job, Time: time.Now().UTC(), Boot: r.boot}
	data, err := json.Marshal(m)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(r.path), 0o700)); err != nil {
		return m, err
	}
	return m, durable.Replace(r.path, data)
}

// earlierMarkers has a first sandbox leave the markers, unless an earlier job's did.
func (s Subject) earlierMarkers(ctx context.Context, r markerRecord, writable []string) (judgemsg.Markers, error) {
	earlier, plan := r.read(), probemsg.Plan{Version: probemsg.Version}
	if earlier.Job != "" {
		return earlier, nil
	}
	for _, dir := range writable {
		plan.Writes = append(plan.Writes, path.Join(dir, judgemsg.MarkerName))
	}
	first, err := s.probe(ctx, func() ([]byte, error) { return json.Marshal(plan) }, nil)
	if err != nil {
		return earlier, err
	}
	return r.write(first)
}
