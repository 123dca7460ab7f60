package courier

import (
	"context"

	"triagebox/internal/audit"
	"triagebox/internal/courier/adminmsg"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/courier/gitlab"
	"triagebox/internal/courier/judgemsg"
	"triagebox/internal/courier/mcp"
	"triagebox/internal/courier/page"
	"triagebox/internal/dossier"
	"triagebox/internal/judge"
	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
)

// errands is all that a courier can be asked to do.
func errands() []errand {
	return []errand{
		row(couriermsg.Echo, echo),
		row(couriermsg.ParsePolicy, func(_ context.Context, _ *session, file policy.File) (*policy.Policy, error) {
			return policyfile.Parse(file.Data, file.Path)
		}),
		row(couriermsg.DrawPage, func(_ context.Context, s *session, p dossier.Page) ([]byte, error) { return page.Draw(p, s.in) }),
		row(judgemsg.Judge, func(_ context.Context, s *session, setup judgemsg.Setup) ([]audit.Check, error) {
			return judge.Serve(setup, s.in, s.out)
		}),
		row(couriermsg.Snapshot, snapshot),
		row(couriermsg.Releases, releases),
		row(couriermsg.History, history),
		row(couriermsg.Upload, upload),
		row(couriermsg.Download, download),
		row(adminmsg.UnpackImage, unpackImage),
		row(couriermsg.UnpackLayer, unpackLayer),

		row(couriermsg.ReadEvent, readEvent),
		row(couriermsg.AdmitAccess, admitAccess),
		row(couriermsg.ReadHints, readHints),
		row(couriermsg.FetchReport, fetchReport),
		row(couriermsg.RelayReads, relayReads),
		row(couriermsg.Deliver, deliver),
		row(couriermsg.WeighProofs, weighProofs),
		row(couriermsg.SendCalls, sendCalls),
		row(couriermsg.ListOutcomes, listOutcomes),
		row(couriermsg.ReadOriginal, readOriginal),
		row(couriermsg.QueueOfIssues, queueOfIssues),
		row(couriermsg.QueueOfFiles, queueOfFiles),
		row(adminmsg.StartPipelines, startPipelines),
		row(couriermsg.CheckGitLab, check(gitlab.CheckInstance)),
		row(couriermsg.CheckJobLogs, check(gitlab.CheckJobLogs)),
		row(couriermsg.CheckPipelines, check(gitlab.CheckPipelines)),
		row(couriermsg.CheckTracker, check(checkTracker)),
		row(couriermsg.CheckServer, check(mcp.CheckServer)),
	}
}
