package courier

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"triagebox/internal/confine"
	"triagebox/internal/courier/adminmsg"
	"triagebox/internal/courier/artifacts"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/courier/layers"
	"triagebox/internal/courier/source"
	"triagebox/internal/gitref"
	"triagebox/internal/policy"
)

// opener is the socket over which root opens a local repository's files.
func opener(r couriermsg.Repository) *os.File {
	if r.Remote != nil {
		return nil
	}
	return confine.File(0)
}

func snapshot(ctx context.Context, _ *session, request couriermsg.SnapshotRequest) (couriermsg.SnapshotInfo, error) {
	return source.Snapshot(ctx, request, opener(request.Repository))
}

func releases(ctx context.Context, _ *session, r couriermsg.Repository) ([]gitref.Named, error) {
	return source.Releases(ctx, r, opener(r))
}

func history(ctx context.Context, s *session, request couriermsg.HistoryRequest) (none struct{}, err error) {
	return none, source.History(ctx, request, opener(request.Repository), s.out)
}

func upload(ctx context.Context, s *session, request couriermsg.UploadRequest) (couriermsg.Transfer, error) {
	files := make([]*os.File, 1+len(request.Results))
	for i := range files {
		files[i] = confine.File(i)
	}
	return artifacts.Upload(ctx, request, s.in, files, s.log)
}

func download(ctx context.Context, s *session, from couriermsg.JobArtifacts) (couriermsg.Transfer, error) {
	return artifacts.Download(ctx, from, confine.File(0), s.log)
}

func unpackImage(ctx context.Context, s *session, request adminmsg.ImageRequest) (adminmsg.ImageInfo, error) {
	from := os.Stdin
	if request.Kind == adminmsg.FromLayout {
		from = confine.File(0)
	}
	// Root takes a bounded number of lines, so a long import reports ever less often.
	start, last := time.Now(), time.Now()
	return layers.Unpack(ctx, request, from, func(p adminmsg.ImageProgress) {
		if p.Verified || time.Since(last) > max(100*time.Millisecond, time.Since(start)/50) {
			line, _ := json.Marshal(p)
			last = time.Now()
			s.log(string(line))
		}
	})
}

func unpackLayer(_ context.Context, s *session, request couriermsg.LayerRequest) (policy.Size, error) {
	return layers.UnpackWritten(s.in, request)
}
