package gitlab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v2"
)

// Token describes the tracker's token.
type Token struct {
	Username string
	// Expires is zero if the token never does.
	Expires time.Time
}

// CheckToken makes sure, without writing anything, that the token can read issues and add internal notes.
func (t *Tracker) CheckToken(ctx context.Context) (Token, error) {
	self, err := t.self(ctx)
	if err != nil {
		return Token{}, err
	}
	token := Token{Username: self.Username}
	details, _, err := t.client.PersonalAccessTokens.GetSinglePersonalAccessToken(api.WithContext(ctx))
	if err != nil {
		return token, explain("read the token's scopes", err)
	}
	if details.ExpiresAt != nil {
		token.Expires = time.Time(*details.ExpiresAt)
	}
	if !slices.Contains(details.Scopes, "api") {
		return token, fmt.Errorf("the token has the scopes %q, and can't add notes: put one with the api scope in tracker.token_file", details.Scopes)
	}
	switch role, err := t.role(ctx); {
	case errors.Is(err, errNotFound):
		return token, fmt.Errorf("%s is not a member of %s, or there is no such project: check tracker.project, and give the user the Reporter role", self.Username, t.project)
	case err != nil:
		return token, err
	case role < api.ReporterPermissions:
		return token, fmt.Errorf("%s is below Reporter in %s, so GitLab may make its notes public: give it the Reporter role", self.Username, t.project)
	}
	return token, nil
}

// LogExposure returns a warning if people below Reporter can read a project's job logs,
// and "" if they can't. The token must be able to see the project.
func (t *Tracker) LogExposure(ctx context.Context, project string) (string, error) {
	p, _, err := t.client.Projects.GetProject(project, nil, api.WithContext(ctx))
	if err != nil {
		return "", explain("read the settings of "+project, err)
	}
	if !p.PublicJobs || p.BuildsAccessLevel == api.DisabledAccessControl {
		return "", nil
	}
	readers := "its Guests"
	if p.BuildsAccessLevel != api.PrivateAccessControl {
		switch p.Visibility {
		case api.PublicVisibility:
			readers = "anyone"
		case api.InternalVisibility:
			readers = "every signed-in user"
		}
	}
	return fmt.Sprintf("%s lets %s read job logs, which can quote source", project, readers), nil
}
